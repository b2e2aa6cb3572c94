#include "host/daemon/admission/admission.h"

#include <inttypes.h>

#include "host/daemon/core/children.h"
#include "host/daemon/policy/placement.h"
#include "host/daemon/policy/worker_ram.h"

static bool is_at_process_limit(const struct account *account)
{
    /* A guest that keeps its relay busy could have it outlast its worker. */
    return account->limits.processes &&
           max_u64(account_processes(account), children_count_owned(account, "relay")) >=
               account->limits.processes;
}

static bool is_at_host_memory_limit(const struct account *account)
{
    return account->limits.host_memory &&
           worker_ram_of_account(account) >= account->limits.host_memory;
}

bool admission_is_full(const struct account *account)
{
    return !*account->quarantine.reason &&
           (is_at_process_limit(account) || is_at_host_memory_limit(account));
}

bool admission_allows(const struct account *account, uint64_t *gpus, struct error *error)
{
    const char *name = account->key.tenant;
    if (*account->quarantine.reason)
        return quarantine_explain(account, error);
    if (is_at_process_limit(account))
        return fail(error,
                    "the tenant %s is at its process limit of %" PRIu64 ". End one of its "
                    "programs, or on the host run \"vgpu tenant set %s --processes N\".",
                    name, account->limits.processes, name);
    if (is_at_host_memory_limit(account))
        return fail(error,
                    "the tenant %s is at its limit of %s of host memory: with its workers' own, it "
                    "holds %s. End "
                    "one of its programs, or on the host run \"vgpu tenant set %s --host-memory "
                    "SIZE\".",
                    name, size_format(account->limits.host_memory).text,
                    size_format(worker_ram_of_account(account)).text, name);
    return placement_choose(account, gpus, error) || fail_context(error, "the tenant %s", name);
}
