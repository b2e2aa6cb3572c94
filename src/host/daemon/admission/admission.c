#include "host/daemon/admission/admission.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/switches.h"
#include "channel/grant.h"
#include "host/daemon/core/children.h"
#include "host/daemon/policy/placement.h"
#include "host/daemon/policy/quarantine.h"
#include "host/daemon/policy/worker_ram.h"
#include "host/daemon/workers/workers.h"
#include "link/pci/pace.h"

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

/* Gives the new worker's GPUs, or the reason that the guest is shown. */
static bool is_allowed(const struct account *account, uint64_t *gpus, struct error *error)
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

static pid_t admit(struct account *account, struct worker_channel channel, struct error *error)
{
    uint64_t gpus = 0;
    if (!is_allowed(account, &gpus, error))
        return admission_is_full(account) ? 0 : -1;
    return worker_start(account, gpus, channel, error);
}

pid_t admit_over_pci(void *account, int socket, const struct region *region, unsigned flags,
                     struct error *error)
{
    return admit(account, (struct worker_channel){socket, region, flags, 0}, error);
}

bool admit_over_socket(struct account *account, int socket, pid_t relay)
{
    static struct throttle log_throttle = LOG_THROTTLE;
    /* With zero-copy switched off in vgpud, channels behave like those that cross a network. */
    unsigned flags =
        relay || shortcut_disabled_here(SHORTCUT_ZERO_COPY) ? CHANNEL_PRIVATE_ARENA : 0;
    struct error error;
    struct region region;
    bool created = region_create(&region, CHANNEL_SPARSE_REGION, &error);
    bool started = created && admit(account, (struct worker_channel){socket, &region, flags, relay},
                                    &error) > 0;
    if (started) {
        grant_send(socket, &region, flags, NULL);
    } else {
        if (throttle_allows(&log_throttle, clock_now()))
            log_line("vgpud", "%s", error.text);
        grant_refuse(socket, error.text);
    }
    if (created)
        close(region.fd);
    return started;
}
