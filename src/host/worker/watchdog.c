#include "host/worker/watchdog.h"

#include "base/clock.h"
#include "base/quantity.h"
#include "base/thread.h"
#include "generated/messages.h"
#include "host/worker/books.h"
#include "host/worker/meter.h"
#include "host/worker/outbox.h"
#include "host/worker/session.h"

#define LOOK_EVERY (50 * MILLISECOND)

static void doze(void)
{
    struct timespec nap = to_timespec(LOOK_EVERY);
    nanosleep(&nap, NULL);
}

static _Noreturn void end_overrun(uint64_t limit)
{
    books_note_fault(FAULT_TIMEOUT);
    struct error reason;
    fail(&reason, "it ran for over %s, the limit that \"vgpu tenant set --kernel-time\" changes",
         duration_format(limit).text);
    struct writer notice;
    write_header(&notice, MESSAGE_FAILURE, 0);
    encode_failure_request(&notice, &(struct failure_request){CUDA_ERROR_LAUNCH_TIMEOUT,
                                                              {reason.text, strlen(reason.text)}});
    outbox_send(&notice);
    /* For a relay to pass it on. */
    doze();
    fail_context(&reason, "the watchdog ended a kernel");
    session_end(reason.text);
}

static void *watch(void *unused)
{
    for (;; doze()) {
        uint64_t longest = meters_longest_launch(), limit = books.rules->kernel_time;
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
