#include "host/worker/core/tenant.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "host/launch.h"

struct tenant_files tenant;

static uint64_t visible_gpus;

bool tenant_map_files(uint32_t entry, struct error *error)
{
    /* Private, as kernels before 6.7 refuse to share a sealed file. It still shows each change. */
    void *rules = mmap(NULL, sizeof(struct rules), PROT_READ, MAP_PRIVATE, WORKER_RULES_FD, 0);
    struct ledger *ledger =
        mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED, WORKER_LEDGER_FD, 0);
    if (rules == MAP_FAILED || ledger == MAP_FAILED)
        return fail(error, "cannot map the tenant's ledger: %s", strerror(errno));
    tenant = (struct tenant_files){rules, ledger, &ledger->entries[entry % MOST_WORKERS]};
    visible_gpus = tenant.entry->gpus;
    return true;
}

unsigned tenant_host_gpu(unsigned ordinal)
{
    uint64_t left = visible_gpus;
    for (unsigned i = 0; i < ordinal; i++)
        left &= left - 1;
    return left ? (unsigned)__builtin_ctzll(left) : ordinal % MOST_GPUS;
}

void tenant_note_fault(enum fault fault)
{
    uint32_t none = FAULT_NONE;
    if (tenant.entry)
        atomic_compare_exchange_strong(&tenant.entry->fault, &none, fault);
}
