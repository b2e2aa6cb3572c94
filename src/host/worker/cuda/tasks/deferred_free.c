#include "host/worker/cuda/tasks/deferred_free.h"

#include <sys/timerfd.h>

#include "base/clock.h"
#include "host/worker/cuda/tasks/graph_tasks.h"
#include "host/worker/cuda/tasks/staging.h"

#define RETRY_AFTER (100 * MILLISECOND)

static bool has_buffers_to_free(const struct context *context)
{
    return mirrors_have_spare(context) || stagings_have_spare(context);
}

static bool are_all_idle(void)
{
    FOR_EACH (struct context, context, &open_contexts)
        if (context_enter(context) != CUDA_SUCCESS || !streams_are_idle(context))
            return false;
    return true;
}

int deferred_free_try(void)
{
    bool some_remain = false;
    FOR_EACH (struct context, context, &open_contexts) {
        some_remain |= !task_holds_collect(context);
        if (has_buffers_to_free(context) && are_all_idle() &&
            context_enter(context) == CUDA_SUCCESS) {
            mirrors_free_spare(context);
            stagings_free_spare(context);
        }
        some_remain |= has_buffers_to_free(context);
    }
    if (!some_remain)
        return -1;
    static int timer = -1;
    if (timer < 0)
        timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    timerfd_settime(timer, 0, &(struct itimerspec){.it_value = to_timespec(RETRY_AFTER)}, NULL);
    return timer;
}
