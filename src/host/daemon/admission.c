#include "host/daemon/admission.h"

#include <inttypes.h>

#include "host/daemon/children.h"
#include "host/daemon/placement.h"

bool admission_is_full(const struct account *account)
{
    /* A guest that keeps its relay busy could have it outlast its worker. */
    return !*account->quarantine.reason && account->limits.processes &&
           max_u64(account_processes(account), children_count_owned(account, "relay")) >=
               account->limits.processes;
}

bool admission_allows(const struct account *account, uint64_t *gpus, struct error *error)
{
    const char *name = account->key.tenant;
    if (*account->quarantine.reason)
        return fail(error,
                    "the tenant %s is quarantined %s. On the host, run \"vgpu tenant release %s\".",
                    name, account->quarantine.reason, name);
    if (admission_is_full(account))
        return fail(error,
                    "the tenant %s is at its process limit of %" PRIu64 ". End one of its "
                    "programs, or on the host run \"vgpu tenant set %s --processes N\".",
                    name, account->limits.processes, name);
    return placement_choose(account, gpus, error) || fail_context(error, "the tenant %s", name);
}
