#include "host/worker/accounting/quota.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "host/launch.h"
#include "host/worker/core/job.h"
#include "host/worker/core/release.h"
#include "host/worker/core/tenant.h"

/* Past any machine's memory, and small enough for sums not to overflow. */
#define LARGEST_CHARGE (GIB << 20)

/* Each is a byte of the ledger's file. */
enum ledger_lock {
    LOCK_CHARGES,
    LOCK_CONTEXTS,
    LOCK_COUNT
};

/* A file's locks do not keep a process's threads apart. */
static pthread_mutex_t thread_locks[LOCK_COUNT];

static _Atomic uint64_t created[MOST_GPUS];

static bool is_on_host(enum charge_kind kind)
{
    return kind == CHARGE_HOST || kind == CHARGE_PINNED || kind == CHARGE_HELD;
}

static _Atomic uint64_t *own_figure(const struct charge *charge)
{
    if (is_on_host(charge->kind))
        return &tenant.entry->host_memory;
    unsigned gpu = tenant_host_gpu((unsigned)charge->device);
    return charge->kind == CHARGE_CONTEXT ? &tenant.entry->context_memory[gpu]
                                          : &tenant.entry->memory[gpu];
}

static uint64_t quota_for(enum charge_kind kind)
{
    return is_on_host(kind) ? tenant.rules->host_memory : tenant.rules->memory;
}

static uint64_t host_use(void)
{
    uint64_t used = 0;
    for (uint32_t i = 0; i < tenant.rules->entries; i++)
        used += tenant.ledger->entries[i].host_memory;
    return used;
}

uint64_t quota_held(void)
{
    uint64_t held = 0;
    for (uint32_t i = 0; i < tenant.rules->entries; i++)
        held += tenant.ledger->entries[i].held_memory;
    return held;
}

uint64_t quota_host_overdraft(void)
{
    uint64_t quota = tenant.rules->host_memory;
    return quota ? max_u64(host_use(), quota) - quota : 0;
}

/* As it would be if this worker's context were of this size. */
static uint64_t device_use(unsigned gpu, uint64_t own_context)
{
    uint64_t used = 0, largest = 0;
    for (uint32_t i = 0; i < tenant.rules->entries; i++) {
        const struct ledger_entry *entry = &tenant.ledger->entries[i];
        uint64_t context = entry == tenant.entry ? own_context : entry->context_memory[gpu];
        used += entry->memory[gpu] + context;
        largest = max_u64(largest, context);
    }
    return used - largest;
}

static bool has_room(const struct charge *charge, uint64_t size, uint64_t quota)
{
    if (is_on_host(charge->kind))
        return range_within(host_use(), size - charge->size, 0, quota);
    unsigned gpu = tenant_host_gpu((unsigned)charge->device);
    if (charge->kind == CHARGE_CONTEXT)
        return !quota_known_context_size(charge->device) || device_use(gpu, size) <= quota;
    return range_within(device_use(gpu, tenant.entry->context_memory[gpu]), size - charge->size, 0,
                        quota);
}

/* The kernel lets go of it when a worker is killed. */
static void set_ledger_lock(enum ledger_lock which, short type)
{
    struct flock lock = {.l_type = type, .l_whence = SEEK_SET, .l_start = which, .l_len = 1};
    /* It takes a process for one thread, and so sees deadlocks where there are none. */
    while (fcntl(WORKER_LEDGER_FD, F_SETLKW, &lock) < 0 && (errno == EINTR || errno == EDEADLK))
        nanosleep((struct timespec[]){to_timespec(100 * MICROSECOND)}, NULL);
}

static void lock_ledger(enum ledger_lock which)
{
    pthread_mutex_lock(&thread_locks[which]);
    set_ledger_lock(which, F_WRLCK);
}

static void unlock_ledger(enum ledger_lock which)
{
    set_ledger_lock(which, F_UNLCK);
    pthread_mutex_unlock(&thread_locks[which]);
}

void charge_force(struct charge *charge, uint64_t size)
{
    uint64_t change = size - charge->size;
    *own_figure(charge) += change;
    if (charge->kind == CHARGE_PINNED)
        tenant.entry->pinned_memory += change;
    if (charge->kind == CHARGE_HELD)
        tenant.entry->held_memory += change;
    if (charge->kind == CHARGE_CREATED)
        created[charge->device] += change;
    charge->size = size;
}

static bool raise_within(struct charge *charge, uint64_t size, uint64_t quota)
{
    lock_ledger(LOCK_CHARGES);
    bool fits = has_room(charge, size, quota);
    if (fits)
        charge_force(charge, size);
    unlock_ledger(LOCK_CHARGES);
    return fits;
}

CUresult charge_set(struct call *call, struct charge *charge, uint64_t size)
{
    if (size >= LARGEST_CHARGE)
        return CUDA_ERROR_OUT_OF_MEMORY;
    uint64_t quota = quota_for(charge->kind);
    if (!quota || size <= charge->size) {
        charge_force(charge, size);
        return CUDA_SUCCESS;
    }
    /* A job that is refused runs again after them. */
    bool may_wait = charge->kind == CHARGE_HOST && releases_are_pending() && !job_is_running_here();
    bool fits = raise_within(charge, size, quota);
    if (!fits && may_wait) {
        releases_await();
        fits = raise_within(charge, size, quota);
    }
    if (fits)
        return CUDA_SUCCESS;
    return call ? quota_refuse(call, charge->kind) : CUDA_ERROR_OUT_OF_MEMORY;
}

/* The guest prints a line once, so it holds no figure that changes from call to call. */
CUresult quota_refuse(struct call *call, enum charge_kind kind)
{
    bool on_host = is_on_host(kind);
    const char *remedy =
        kind == CHARGE_CONTEXT ? "This program's context does not fit. End another" : "Use less";
    return call_fail(call, CUDA_ERROR_OUT_OF_MEMORY,
                     "out of memory: this tenant's programs share a quota of %s of %s memory. "
                     "%s, or raise it on the host with \"vgpu tenant set %s --%s SIZE\".",
                     size_format(quota_for(kind)).text, on_host ? "host" : "GPU", remedy,
                     tenant.rules->tenant, on_host ? "host-memory" : "memory");
}

bool quota_is_set(void)
{
    return tenant.rules->memory;
}

bool quota_lock_contexts(void)
{
    bool is_needed = quota_is_set();
    if (is_needed)
        lock_ledger(LOCK_CONTEXTS);
    return is_needed;
}

void quota_unlock_contexts(void)
{
    unlock_ledger(LOCK_CONTEXTS);
}

uint64_t quota_known_context_size(CUdevice device)
{
    unsigned gpu = tenant_host_gpu((unsigned)device);
    uint64_t smallest = 0;
    for (uint32_t i = 0; i < tenant.rules->entries; i++) {
        const struct ledger_entry *entry = &tenant.ledger->entries[i];
        uint64_t size = entry == tenant.entry ? 0 : entry->context_memory[gpu];
        if (size && (!smallest || size < smallest))
            smallest = size;
    }
    return smallest;
}

uint64_t quota_created(CUdevice device)
{
    return created[device];
}

struct memory_view quota_view(CUdevice device, struct memory_view real)
{
    uint64_t quota = tenant.rules->memory;
    uint64_t total = quota ? min_u64(quota, real.total) : real.total;
    unsigned gpu = tenant_host_gpu((unsigned)device);
    uint64_t used = min_u64(device_use(gpu, tenant.entry->context_memory[gpu]), total);
    /* A backend may show a confined worker only itself. */
    if (!quota)
        used = max_u64(used, real.used);
    return (struct memory_view){total, min_u64(total - used, real.free), used};
}
