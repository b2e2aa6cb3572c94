/* vgpud: listens for guests and gives each process a worker. It stays off the data path. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "base/signals.h"
#include "host/daemon/admin/admin.h"
#include "host/daemon/admin/served_tenants.h"
#include "host/daemon/admission/pending.h"
#include "host/daemon/admission/relays.h"
#include "host/daemon/admission/routes.h"
#include "host/daemon/core/children.h"
#include "host/daemon/core/confinement.h"
#include "host/daemon/monitoring/metrics_server.h"
#include "host/daemon/monitoring/snapshot.h"
#include "host/daemon/notify.h"
#include "host/daemon/policy/audit.h"
#include "host/daemon/workers/inventory.h"
#include "host/daemon/workers/workers.h"

static bool stopping;

static void take_signal(struct watch *signals)
{
    struct signalfd_siginfo signal;
    if (read(signals->fd, &signal, sizeof signal) == sizeof signal && signal.ssi_signo != SIGCHLD)
        stopping = true;
    bool crashed;
    for (pid_t pid; !stopping && (pid = child_reap(&crashed));) {
        workers_child_ended(pid, crashed);
        routes_child_ended(pid);
        relays_child_ended(pid);
        audit_child_ended(pid);
    }
    if (!stopping)
        pending_retry();
}

static void report_ready(int fd, const struct backend_choice *choice)
{
    dprintf(fd, "%s\n", choice->device);
    close(fd);
}

static bool serve(const struct options *options, const struct state *state,
                  const struct backend_choice *choice, struct error *error)
{
    bool quiet = options->ready_fd >= 0;
    if (!quiet || state)
        confinement_report();
    if (!quiet && !strcmp(choice->name, "nvidia"))
        inventory_log();
    static char serving[sizeof choice->device + 80];
    snprintf(serving, sizeof serving, "%s (backend %.64s)", choice->device, choice->name);
    snapshots_init(serving);
    if ((options->metrics && !metrics_server_listen(options->metrics, error)) ||
        (state && !admin_listen(error)) ||
        !tenants_open(state, options, quiet ? NULL : serving, error))
        return false;
    if (quiet)
        report_ready(options->ready_fd, choice);
    else
        notify_ready();
    while (!stopping)
        loop_turn();
    return true;
}

static bool run(const struct options *options, struct error *error)
{
    static struct watch signals = {.ready = take_signal};
    descriptors_prepare();
    signals.fd = signals_watch(SIGCHLD, error);
    if (signals.fd < 0 || !loop_init(error) || !loop_add(&signals, error))
        return false;
    static struct state state;
    if (!options->stateless &&
        (!state_locate(options->state, &state, error) || !admin_lock(&state, error)))
        return false;
    struct backend_choice choice;
    if (!confinement_init(options, options->stateless ? NULL : &state, error) ||
        !pending_init(error) || !workers_init(options, &choice, error))
        return false;

    bool served = serve(options, options->stateless ? NULL : &state, &choice, error);
    metrics_server_close();
    admin_close();
    tenants_close();
    children_stop_all();
    return served;
}

int main(int argc, char **argv)
{
    struct options options;
    options_parse(&options, argc, argv);
    if (options.ready_fd >= 0)
        fcntl(options.ready_fd, F_SETFD, FD_CLOEXEC);
    struct error error;
    if (run(&options, &error))
        return EXIT_SUCCESS;
    log_line("vgpud", "%s", error.text);
    return EXIT_FAILURE;
}
