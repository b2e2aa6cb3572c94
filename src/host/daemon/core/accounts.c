#include "host/daemon/core/accounts.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct list accounts = {&accounts, &accounts};

/* Sealed, so that no worker can shrink it under vgpud. */
static void *share_memory(const char *name, size_t size, int seals, int *fd)
{
    *fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (*fd < 0 || ftruncate(*fd, (off_t)size) < 0)
        return NULL;
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);
    if (memory == MAP_FAILED)
        return NULL;
    if (fcntl(*fd, F_ADD_SEALS, seals | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        return memory;
    munmap(memory, size);
    return NULL;
}

struct account *account_open(int64_t id, const struct key *key, struct error *error)
{
    struct account *account = malloc(sizeof *account);
    if (!account) {
        fail(error, "out of memory");
        return NULL;
    }
    *account = (struct account){.id = id, .key = *key, .limits = NO_LIMITS, .ledger_fd = -1};
    list_init(&account->workers);
    list_init(&account->boots);
    list_init(&account->active_link);
    list_append(&accounts, &account->link);
    account->rules =
        share_memory("vgpu-rules", sizeof(struct rules), F_SEAL_FUTURE_WRITE, &account->rules_fd);
    if (account->rules)
        account->ledger =
            share_memory("vgpu-ledger", sizeof(struct ledger), 0, &account->ledger_fd);
    if (account->ledger)
        return account;
    fail(error,
         "cannot create shared memory for the tenant %s: %s. Check the limit on open files, and "
         "that Linux is 5.1 or later.",
         key->tenant, strerror(errno));
    account_close(account);
    return NULL;
}

void account_close(struct account *account)
{
    if (account->rules)
        munmap(account->rules, sizeof *account->rules);
    if (account->ledger)
        munmap(account->ledger, sizeof *account->ledger);
    close(account->rules_fd);
    close(account->ledger_fd);
    list_remove(&account->link);
    free(account);
}

void account_set_limits(struct account *account, const struct limits *limits, unsigned chosen)
{
    /* Calls that are waiting book again at the new rate. */
    if (limits->calls_per_second != account->limits.calls_per_second)
        account->ledger->calls_paid_until = 0;
    account->limits = *limits;
    static_assert(sizeof account->rules->tenant == sizeof account->key.tenant, "one name");
    memcpy(account->rules->tenant, account->key.tenant, sizeof account->rules->tenant);
    account->rules->memory = limits->memory;
    account->rules->host_memory = limits->host_memory;
    account->rules->kernel_time = limits->kernel_time;
    account->rules->times_only_contention = !(chosen & limit_bit(limit_named("kernel-time")));
    account->rules->calls_per_second = limits->calls_per_second;
    account->counts_every_fault = chosen & limit_bit(limit_named("faults"));
}

unsigned account_processes(const struct account *account)
{
    unsigned count = 0;
    FOR_EACH (const struct worker, worker, &account->workers)
        count++;
    return count;
}

static uint64_t believable(uint64_t bytes)
{
    return min_u64(bytes, INT64_MAX / MOST_WORKERS / MOST_GPUS);
}

uint64_t account_memory(const struct account *account, unsigned gpu)
{
    uint64_t bytes = 0, largest_context = 0;
    FOR_EACH (const struct worker, worker, &account->workers) {
        uint64_t context = believable(worker->entry->context_memory[gpu]);
        bytes += believable(believable(worker->entry->memory[gpu]) + context);
        largest_context = max_u64(largest_context, context);
    }
    return bytes - largest_context;
}

uint64_t account_host_memory(const struct account *account)
{
    uint64_t bytes = 0;
    FOR_EACH (const struct worker, worker, &account->workers)
        bytes += believable(worker->entry->host_memory);
    return bytes;
}

struct worker *account_add_worker(struct account *account, struct error *error)
{
    uint32_t index = 0;
    struct list *after = account->workers.next;
    for (; after != &account->workers && CONTAINER_OF(after, struct worker, link)->index == index;
         after = after->next)
        index++;
    if (index == MOST_WORKERS) {
        fail(error, "the tenant %s has %d processes, which is all that vgpu allows. End some.",
             account->key.tenant, MOST_WORKERS);
        return NULL;
    }
    struct worker *worker = malloc(sizeof *worker);
    if (!worker) {
        fail(error, "the host is out of memory");
        return NULL;
    }
    *worker = (struct worker){.account = account,
                              .index = index,
                              .mark.started = clock_now(),
                              .entry = &account->ledger->entries[index],
                              .bell.fd = -1};
    list_append(after, &worker->link);
    if (account->rules->entries <= index)
        account->rules->entries = index + 1;
    return worker;
}

void account_drop_worker(struct worker *worker)
{
    counters_collect(&worker->account->counters, &worker->mark, worker->entry, worker->fault,
                     clock_now());
    memset(worker->entry, 0, sizeof *worker->entry);
    list_remove(&worker->link);
    free(worker);
}

struct worker *accounts_find_worker(pid_t pid)
{
    FOR_EACH (struct account, account, &accounts)
        FOR_EACH (struct worker, worker, &account->workers)
            if (worker->pid == pid)
                return worker;
    return NULL;
}
