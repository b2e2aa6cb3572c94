/* The worker: runs one guest process's calls, and ends with it. */
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/thread.h"
#include "host/launch.h"
#include "host/sandbox/sandbox.h"
#include "host/worker/core/console.h"
#include "host/worker/core/dismissal.h"
#include "host/worker/core/job.h"
#include "host/worker/core/session.h"
#include "host/worker/core/tenant.h"
#include "host/worker/driver/backend.h"
#include "host/worker/modes/audit.h"
#include "host/worker/modes/probe.h"
#include "host/worker/modes/ready.h"
#include "host/worker/serve.h"

static _Noreturn void probe(const char *name)
{
    struct probe_report report = {0};
    enum layer failed = LAYER_COUNT;
    backend_keep_open(name);
    unsigned status = sandbox_enter(SANDBOX_WORKER, &failed, &report.problem)
                          ? probe_backend(name, &report)
                          : PROBE_NO_LAYER + failed;
    (void)!write(PROBE_REPORT_FD, &report, sizeof report);
    _exit((int)status);
}

static void settle_in(const char *backend_name)
{
    struct error error;
    session.backend_name = backend_name;
    backend_keep_open(backend_name);
    if (!sandbox_enter(SANDBOX_WORKER, NULL, &error) || !console_capture(&error))
        session_end(error.text);
}

/* The dispatcher may be stuck in the driver when the guest dies, or vgpud dismisses it. */
static void *end_with_guest(void *unused)
{
    (void)unused;
    struct pollfd sockets[] = {{WORKER_SOCKET_FD, POLLRDHUP, 0}, {WORKER_BELL_FD, POLLRDHUP, 0}};
    while (poll(sockets, COUNT_OF(sockets), -1) <= 0)
        continue;
    if (!sockets[0].revents)
        dismissal_obey();
    session_end(NULL);
}

static _Noreturn void serve(char **arguments)
{
    unsigned flags = strtoul(arguments[2], NULL, 10);
    struct region region = {WORKER_REGION_FD, strtoull(arguments[3], NULL, 10),
                            strtoull(arguments[4], NULL, 10)};
    struct error error;
    if (!tenant_map_files(strtoul(arguments[1], NULL, 10), &error) ||
        !channel_open(&session.channel, WORKER_SOCKET_FD, region, flags, &error) ||
        !jobs_init(&error))
        session_end(error.text);
    if (!thread_start("vgpu-watch", end_with_guest, NULL))
        session_end("cannot start a thread. Raise the limit on processes.");
    serve_forever();
}

int main(int argc, char **argv)
{
    if (argc == 3 && !strcmp(argv[1], "probe"))
        probe(argv[2]);
    if (argc > 3 && !strcmp(argv[1], "audit"))
        return !audit_write(argv[2], argv + 3, AUDIT_FD);
    if (argc == 7 && !strcmp(argv[1], "serve")) {
        settle_in(argv[2]);
        serve(argv + 2);
    }
    if (argc == 3 && !strcmp(argv[1], "wait")) {
        settle_in(argv[2]);
        serve(wait_for_guest());
    }
    log_line("vgpu-worker", "this program is started by vgpud. Run that instead.");
    return 2;
}
