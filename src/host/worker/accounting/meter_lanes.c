/* The marks in each stream's lane: made after its work, and retired once that is done. */
#include <stdlib.h>
#include <sys/eventfd.h>

#include "host/worker/accounting/meter.h"
#include "host/worker/accounting/meter_state.h"
#include "host/worker/accounting/utilisation.h"
#include "host/worker/core/console.h"
#include "host/worker/core/session.h"
#include "host/worker/core/tenant.h"
#include "protocol/terms.h"

/* For retiring marks, which gives up the other lock while it asks the driver. It is taken first. */
static pthread_mutex_t sweeping = PTHREAD_MUTEX_INITIALIZER;
atomic_uint meters_noted_batches, meters_guest_waits;

static bool any_is_raised(const struct running_flags *flags)
{
    for (size_t i = 0; i < flags->count; i++)
        if (flags->words[i])
            return true;
    return false;
}

bool lane_is_running(const struct lane *lane)
{
    const struct mark *mark = lane_oldest_mark(lane);
    return mark->launches && (!mark->flags || !meters_guest_waits || any_is_raised(mark->flags));
}

struct lane *lanes_oldest(const struct meter *meter, bool must_run)
{
    struct lane *oldest = NULL;
    FOR_EACH (struct lane, lane, &meter->lanes)
        if ((!must_run || lane_is_running(lane)) &&
            (!oldest || lane_oldest_mark(lane)->number < lane_oldest_mark(oldest)->number))
            oldest = lane;
    return oldest;
}

bool lanes_are_busy(const struct meter *meter)
{
    return meter->in_flight && (!meter->waits || lanes_oldest(meter, true));
}

struct mark *lanes_find_front(struct meter *meter, uint64_t now)
{
    const struct lane *lane = lanes_oldest(meter, true);
    uint64_t front = lane ? lane_oldest_mark(lane)->number : 0;
    if (lane && front != meter->front)
        meter->front_since = max_u64(lane->since, meter->front_seen);
    meter->front = front;
    meter->front_seen = now;
    return lane ? lane_oldest_mark(lane) : NULL;
}

void lanes_count_time(struct meter *meter, uint64_t now)
{
    if (lanes_are_busy(meter))
        utilisation_add(meter->gpu, now - meter->counted_until, now);
    meter->counted_until = now;
}

/* It rises at once, so that a turn is not overfilled twice. */
static void learn_launch_time(struct meter *meter, uint64_t elapsed, unsigned launches)
{
    uint64_t each = elapsed / launches + 1;
    meter->launch_time = max_u64(each, (meter->launch_time + 3 * each) / 4);
}

/* Gives up the lock meanwhile. A failure counts as an end: the guest's next sync reports it. */
static bool is_reached(const struct mark *mark, bool wait)
{
    pthread_mutex_unlock(&meters_lock);
    CUresult status =
        wait ? backend.cuEventSynchronize(mark->event) : backend.cuEventQuery(mark->event);
    if (status == CUDA_SUCCESS && mark->launches)
        console_forward_early(mark->event);
    if (status_is_fatal(status))
        tenant_note_fault(FAULT_DEVICE);
    pthread_mutex_lock(&meters_lock);
    return status != CUDA_ERROR_NOT_READY;
}

static void retire_oldest(struct meter *meter, struct lane *lane)
{
    struct mark *mark = (struct mark *)list_pop(&lane->marks);
    lane->finished = mark->place;
    lane->launches -= mark->launches;
    meter->in_flight -= mark->launches;
    meter->waits -= mark->may_wait;
    meters_noted_batches -= mark->flags != NULL;
    list_append(&meter->spare[mark->is_light], &mark->link);
    if (meter->held_up)
        eventfd_write(meters_doorbell(), 1);
    meter->held_up = false;
}

/* Retires what is done, and gives the earliest time at which any of its batches may have begun. */
static uint64_t sweep_lane(struct meter *meter, struct lane *lane)
{
    uint64_t began = lane_oldest_mark(lane)->launches ? lane->since : meter->last_sweep;
    const struct list *last = lane->marks.previous, *retired = NULL;
    unsigned launches = 0;
    while (retired != last && is_reached(lane_oldest_mark(lane), false)) {
        retired = lane->marks.next;
        launches += lane_oldest_mark(lane)->launches;
        retire_oldest(meter, lane);
    }
    began = launches ? max_u64(began, lane->since) : UINT64_MAX;
    if (retired)
        lane->since = clock_now();
    return began;
}

static void forget_if_empty(struct meter *meter, struct lane *lane)
{
    if (!list_empty(&lane->marks))
        return;
    list_remove(&lane->link);
    meter->abandoned -= lane->is_abandoned;
    if (lane->is_abandoned)
        free(lane);
}

void lanes_sweep(struct meter *meter)
{
    pthread_mutex_unlock(&meters_lock);
    pthread_mutex_lock(&sweeping);
    pthread_mutex_lock(&meters_lock);
    if (!meter->sampling)
        lanes_count_time(meter, clock_now());
    uint64_t began = UINT64_MAX, done = meter->launched - meter->in_flight;
    for (struct list *link = meter->lanes.next; link != &meter->lanes;) {
        struct lane *lane = CONTAINER_OF(link, struct lane, link);
        if (link != meter->awaited)
            began = min_u64(began, sweep_lane(meter, lane));
        link = lane->link.next;
        forget_if_empty(meter, lane);
    }
    uint64_t now = meter->last_sweep = clock_now();
    unsigned launches = meter->launched - meter->in_flight - done;
    if (launches) {
        learn_launch_time(meter, now - max_u64(began, meter->last_progress), launches);
        meter->last_progress = meter->last_busy = now;
    }
    pthread_mutex_unlock(&sweeping);
}

void lanes_await_oldest(struct meter *meter)
{
    pthread_mutex_unlock(&meters_lock);
    pthread_mutex_lock(&sweeping);
    pthread_mutex_lock(&meters_lock);
    pthread_mutex_unlock(&sweeping);
    const struct lane *lane = meter->waits ? NULL : lanes_oldest(meter, false);
    if (lane && !lane_oldest_mark(lane)->is_light) {
        meter->awaited = &lane->link;
        is_reached(lane_oldest_mark(lane), true);
        meter->awaited = NULL;
    }
    lanes_sweep(meter);
}

struct lane *lane_create(void)
{
    struct lane *lane = calloc(1, sizeof *lane);
    if (lane)
        list_init(&lane->marks);
    return lane;
}

void lane_abandon(struct meter *meter, struct lane *lane)
{
    pthread_mutex_lock(&meters_lock);
    if (list_empty(&lane->marks)) {
        free(lane);
    } else {
        lane->is_abandoned = true;
        meter->abandoned++;
        pthread_cond_signal(&meter->wake);
    }
    pthread_mutex_unlock(&meters_lock);
}

static struct mark *take_mark(struct meter *meter, bool is_light)
{
    pthread_mutex_lock(&meters_lock);
    struct mark *mark = (struct mark *)list_pop(&meter->spare[is_light]);
    pthread_mutex_unlock(&meters_lock);
    if (mark)
        return mark;
    mark = malloc(sizeof *mark);
    unsigned flags = CU_EVENT_DISABLE_TIMING | (is_light ? 0 : CU_EVENT_BLOCKING_SYNC);
    if (mark && backend.cuEventCreate(&mark->event, flags) == CUDA_SUCCESS) {
        mark->is_light = is_light;
        return mark;
    }
    free(mark);
    return NULL;
}

/* A capture that another context has begun refuses a mark, but it has refused the launches too. */
static bool nothing_runs(CUresult status)
{
    return status_is_fatal(status) || status == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT ||
           status == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

struct mark *mark_record(struct meter *meter, struct marking marking)
{
    CUstream stream = marking.stream;
    uint64_t queued = marking.lane->submitted - marking.lane->finished;
    struct mark *mark = take_mark(meter, meter->waits && queued >= 2 * PLACES_PER_SIGNAL);
    CUresult status =
        mark ? backend.cuEventRecord(mark->event, stream) : backend.cuStreamQuery(stream);
    /* Work that no mark follows would escape the scheduler and the watchdog. */
    if (!nothing_runs(status) && (!mark || status != CUDA_SUCCESS))
        session_end("cannot follow its work on the GPU, as memory has run out");
    return mark;
}

void mark_add(struct meter *meter, struct mark *mark, struct marking marking,
              const struct running_flags *flags)
{
    static uint64_t last_number;
    struct lane *lane = marking.lane;
    lane->marked = lane->submitted += mark->is_light ? 0 : PLACES_PER_SIGNAL;
    *mark = (struct mark){.event = mark->event,
                          .number = ++last_number,
                          .place = lane->marked,
                          .launches = marking.launches,
                          .is_light = mark->is_light,
                          .may_wait = marking.may_wait || flags,
                          .flags = flags};
    if (list_empty(&lane->marks)) {
        lane->since = clock_now();
        list_append(&meter->lanes, &lane->link);
    }
    list_append(&lane->marks, &mark->link);
    lane->launches += mark->launches;
    meter->in_flight += mark->launches;
    meter->launched += mark->launches;
    meter->waits += mark->may_wait;
}

void meter_mark(struct meter *meter, struct marking marking)
{
    struct mark *mark = mark_record(meter, marking);
    pthread_mutex_lock(&meters_lock);
    if (mark)
        mark_add(meter, mark, marking, NULL);
    pthread_mutex_unlock(&meters_lock);
}

bool meter_has_waits(const struct meter *meter)
{
    return meter->waits;
}

void meter_note_batch(struct meter *meter, const struct running_flags *flags)
{
    pthread_mutex_lock(&meters_lock);
    if (meter->in_batch && !meter->batch_flags) {
        meter->batch_flags = flags;
        meters_noted_batches++;
    }
    pthread_mutex_unlock(&meters_lock);
}

void meter_forget_flags(struct meter *meter, const struct running_flags *flags)
{
    static const struct running_flags none;
    pthread_mutex_lock(&meters_lock);
    if (meter->batch_flags == flags)
        meter->batch_flags = &none;
    FOR_EACH (struct lane, lane, &meter->lanes)
        FOR_EACH (struct mark, mark, &lane->marks)
            if (mark->flags == flags)
                mark->flags = &none;
    pthread_mutex_unlock(&meters_lock);
}

bool meters_have_noted_batch(void)
{
    return meters_noted_batches;
}

void meters_guest_wait_began(void)
{
    meters_guest_waits++;
}

void meters_guest_wait_ended(void)
{
    meters_guest_waits--;
}
