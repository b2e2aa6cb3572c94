/* How long the oldest running launches have taken, for the watchdog. */
#include "host/worker/accounting/meter.h"
#include "host/worker/accounting/meter_state.h"
#include "host/worker/core/tenant.h"

/* The driver may block the dispatcher, behind launches that no mark yet follows. */
static uint64_t time_open_batch(struct meter *meter, uint64_t now, uint64_t elapsed)
{
    if (!meter->in_batch || meters_guest_waits)
        return 0;
    uint64_t since = max_u64(meter->batch_began, meter->last_progress) + LOADING_TIME;
    meter->batch_timed = now > since ? meter->batch_timed + min_u64(elapsed, now - since) : 0;
    return meter->batch_timed / meter->batch_room;
}

static uint64_t time_launches(struct meter *meter, uint64_t now, uint64_t elapsed)
{
    if (tenant.rules->times_only_contention && !tenant.rules->is_contended[meter->gpu])
        elapsed = 0;
    if (!meter->sampling)
        lanes_count_time(meter, now);
    uint64_t longest = time_open_batch(meter, now, elapsed);
    struct mark *front = lanes_find_front(meter, now);
    if (!front)
        return longest;
    front->timed += min_u64(elapsed, now - meter->front_since);
    return max_u64(longest, front->timed / front->launches);
}

static bool any_is_active(void)
{
    for (const struct meter *meter = meters; meter < meters + MOST_GPUS; meter++)
        if (meter->demand & DEMAND_ACTIVE)
            return true;
    return false;
}

uint64_t meters_time_launches(uint64_t longest)
{
    static uint64_t last_call;
    pthread_mutex_lock(&meters_lock);
    while (!any_is_active()) {
        pthread_cond_wait(&meters_demand_changed, &meters_lock);
        last_call = clock_now();
    }
    uint64_t now = clock_now(), elapsed = min_u64(now - last_call, longest), most = 0;
    last_call = now;
    for (struct meter *meter = meters; meter < meters + MOST_GPUS; meter++)
        if (meter->demand & DEMAND_ACTIVE)
            most = max_u64(most, time_launches(meter, now, elapsed));
    pthread_mutex_unlock(&meters_lock);
    return most;
}
