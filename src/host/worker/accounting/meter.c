#include "host/worker/accounting/meter.h"

#include <sys/eventfd.h>

#include "host/worker/accounting/meter_state.h"
#include "host/worker/core/tenant.h"

/* It has surely seen by now that a batch has started. */
#define BLOCKED_AFTER (2 * MILLISECOND)

struct meter meters[MOST_GPUS];
pthread_mutex_t meters_lock = PTHREAD_MUTEX_INITIALIZER;
static int doorbell = -1;

const _Atomic uint8_t *meter_gate(const struct meter *meter)
{
    return &tenant.rules->gates[meter->gpu];
}

static bool is_blocked(const struct meter *meter, const struct lane *lane, uint64_t now)
{
    return lane->launches && meter->waits && !lane_is_running(lane) &&
           now > lane->since + BLOCKED_AFTER;
}

static bool is_stalled(const struct meter *meter, const struct lane *lane, uint64_t now)
{
    return is_blocked(meter, lane, now) || (lane->launches && now > lane->since + STALLED_AFTER);
}

struct meter_snapshot meter_take_snapshot(struct meter *meter, const struct lane *lane)
{
    pthread_mutex_lock(&meters_lock);
    uint64_t now = clock_now();
    struct meter_snapshot snapshot = {.in_flight = meter->in_flight,
                                      .launch_time = meter->launch_time,
                                      .has_launched = meter->launched,
                                      .has_own_work = meter->own_running,
                                      .own_time = meter->own_time,
                                      .has_company = lane && meter->in_flight > lane->launches,
                                      .is_stalled = lane && is_stalled(meter, lane, now),
                                      .is_blocked = lane && is_blocked(meter, lane, now)};
    if (!lane || *meter_gate(meter) != GATE_FREE) {
        FOR_EACH (const struct lane, other, &meter->lanes)
            snapshot.in_flight -= is_stalled(meter, other, now) ? other->launches : 0;
        snapshot.front_for = lanes_find_front(meter, now) ? now - meter->front_since : 0;
        snapshot.front = meter->front;
    }
    pthread_mutex_unlock(&meters_lock);
    return snapshot;
}

void meter_catch_up(struct meter *meter)
{
    pthread_mutex_lock(&meters_lock);
    unsigned before = meter->in_flight;
    lanes_sweep(meter);
    if (meter->in_flight != before && !meter->sampling)
        pthread_cond_signal(&meter->wake);
    pthread_mutex_unlock(&meters_lock);
}

void meter_wait(struct meter *meter, bool for_turn)
{
    pthread_mutex_lock(&meters_lock);
    if (!meter->held_up && (meter->sampling || !meter->in_flight))
        pthread_cond_signal(&meter->wake);
    meter->held_up = true;
    meter->is_wanted |= for_turn;
    meter_publish(meter, for_turn ? DEMAND_WAITING : 0, 0);
    pthread_mutex_unlock(&meters_lock);
}

static void open_doorbell(void)
{
    doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
}

int meters_doorbell(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_doorbell);
    return doorbell;
}

void meters_begin_review(void)
{
    pthread_mutex_lock(&meters_lock);
    for (struct meter *meter = meters; meter < meters + MOST_GPUS; meter++)
        meter->is_wanted = false;
    pthread_mutex_unlock(&meters_lock);
}

void meters_end_review(void)
{
    pthread_mutex_lock(&meters_lock);
    for (struct meter *meter = meters; meter < meters + MOST_GPUS; meter++)
        if (meter->users && !meter->is_wanted && !meter->own_waiting)
            meter_publish(meter, 0, DEMAND_WAITING);
    pthread_mutex_unlock(&meters_lock);
}

/* The demand goes out first; see meter_publish. */
static bool begin_work(struct meter *meter, bool heed_gate)
{
    if (!(meter->demand & DEMAND_ACTIVE))
        pthread_cond_signal(&meter->wake);
    meter_publish(meter, DEMAND_ACTIVE, 0);
    bool is_closed = *meter_gate(meter) == GATE_CLOSED;
    meter->own_time = is_closed ? meter->own_time : 0;
    return !heed_gate || !is_closed;
}

bool meter_begin_batch(struct meter *meter, unsigned room, bool heed_gate)
{
    pthread_mutex_lock(&meters_lock);
    bool begun = meter->in_batch = begin_work(meter, heed_gate);
    if (begun) {
        meter->batch_room = room;
        meter->batch_began = clock_now();
        meter->batch_timed = 0;
    }
    pthread_mutex_unlock(&meters_lock);
    return begun;
}

void meter_end_batch(struct meter *meter, struct marking marking)
{
    struct mark *mark = mark_record(meter, marking);
    pthread_mutex_lock(&meters_lock);
    bool was_drained = !meter->in_flight;
    if (was_drained)
        meter->last_progress = meter->last_busy = meter->counted_until = clock_now();
    if (mark)
        mark_add(meter, mark, marking, meter->batch_flags);
    else
        meters_noted_batches -= meter->batch_flags != NULL;
    meter->in_batch = false;
    meter->batch_flags = NULL;
    bool must_wake = (was_drained || meter->waits) && !meter->sampling;
    pthread_mutex_unlock(&meters_lock);
    if (must_wake)
        pthread_cond_signal(&meter->wake);
}

bool meter_begin_own_work(struct meter *meter, bool heed_gate)
{
    pthread_mutex_lock(&meters_lock);
    bool begun = begin_work(meter, heed_gate);
    if (begun && !meter->own_running++)
        meter->own_since = clock_now();
    pthread_mutex_unlock(&meters_lock);
    return begun;
}

void meter_end_own_work(struct meter *meter)
{
    pthread_mutex_lock(&meters_lock);
    /* Time in which several ran counts once. */
    uint64_t now = clock_now(), elapsed = now - meter->own_since;
    meter->own_since = now;
    meter->own_running--;
    meter->own_time += *meter_gate(meter) == GATE_CLOSED ? elapsed : 0;
    if (!lanes_are_busy(meter)) {
        meter->last_progress = meter->last_busy = now;
        counter_add(&tenant.entry->busy_time[meter->gpu], elapsed);
        pthread_cond_signal(&meter->wake);
    }
    pthread_mutex_unlock(&meters_lock);
}

void meter_set_own_wait(struct meter *meter, bool is_waiting)
{
    pthread_mutex_lock(&meters_lock);
    meter->own_waiting += is_waiting ? 1 : -1;
    if (meter->own_waiting)
        meter_publish(meter, DEMAND_WAITING, 0);
    else if (!meter->is_wanted)
        meter_publish(meter, 0, DEMAND_WAITING);
    pthread_mutex_unlock(&meters_lock);
}
