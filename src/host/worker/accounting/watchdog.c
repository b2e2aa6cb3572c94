#include "host/worker/accounting/watchdog.h"

#include "base/clock.h"
#include "base/quantity.h"
#include "base/thread.h"
#include "host/worker/accounting/meter.h"
#include "host/worker/core/dismissal.h"
#include "host/worker/core/session.h"
#include "host/worker/core/tenant.h"

#define LOOK_EVERY (50 * MILLISECOND)

static void doze(void)
{
    struct timespec nap = to_timespec(LOOK_EVERY);
    nanosleep(&nap, NULL);
}

static _Noreturn void end_overrun(uint64_t limit)
{
    tenant_note_fault(FAULT_TIMEOUT);
    struct error reason;
    fail(&reason, "it ran for over %s%s, the limit that \"vgpu tenant set --kernel-time\" changes",
         duration_format(limit).text,
         tenant.rules->times_only_contention ? " while another tenant had work for the GPU" : "");
    dismissal_explain(CUDA_ERROR_LAUNCH_TIMEOUT, reason.text);
    fail_context(&reason, "the watchdog ended a kernel");
    session_end(reason.text);
}

static void *watch(void *unused)
{
    for (;; doze()) {
        /* A look that comes far too late finds that this process, or the host, was stopped. */
        uint64_t longest = meters_time_launches(2 * LOOK_EVERY), limit = tenant.rules->kernel_time;
        if (limit && longest > limit)
            end_overrun(limit);
    }
    return unused;
}

bool watchdog_start(void)
{
    static bool running;
    running = running || thread_start("vgpu-watchdog", watch, NULL);
    return running;
}
