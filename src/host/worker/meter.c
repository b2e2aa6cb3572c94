#include "host/worker/meter.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "base/thread.h"
#include "host/launch.h"
#include "host/worker/books.h"
#include "host/worker/console.h"
#include "host/worker/graph_flags.h"
#include "host/worker/session.h"
#include "host/worker/utilisation.h"
#include "protocol/terms.h"

/* A tenant keeps its turn through this, or one that syncs after each launch would always lose. */
#define IDLE_GAP (500 * MICROSECOND)
/* A tenant that is alone is only sampled, so that its launches wake no thread. */
#define SAMPLE_EVERY (5 * MILLISECOND)
#define STOP_SAMPLING_AFTER (100 * MILLISECOND)
/* The thread cannot sleep on a mark while streams wait for the guest, so it looks now and then. */
#define SHORTEST_NAP (100 * MICROSECOND)
/* It has surely seen by now that a batch has started. */
#define BLOCKED_AFTER (2 * MILLISECOND)

struct mark {
    struct list link; /* in its lane, or spare */
    CUevent event;
    uint64_t number, place;
    unsigned launches;
    bool is_light; /* its event cannot be slept on, and so takes no place in the driver's queue */
    bool may_wait;
    const struct graph_flags *flags; /* if it follows a graph that waits for the guest */
    uint64_t timed;                  /* by the watchdog */
};

struct meter {
    unsigned gpu, users;
    CUcontext primary;
    pthread_cond_t wake;

    struct list lanes;          /* only those that have marks */
    struct list spare[2];       /* marks, by whether they are light */
    const struct list *awaited; /* the lane on whose oldest mark the thread sleeps */
    unsigned in_flight, batch_room, abandoned;
    atomic_uint waits; /* marks that may wait */
    const struct graph_flags *batch_flags;
    bool in_batch, held_up, is_wanted;
    bool has_thread, sampling;
    uint8_t demand;
    uint64_t launched; /* since it was opened */
    uint64_t batch_began, batch_timed, own_time;
    uint64_t last_progress; /* when a batch ended, or the first was made */
    uint64_t last_busy, last_sweep;
    uint64_t front, front_since, front_seen;
    uint64_t counted_until; /* of its busy time */
    uint64_t launch_time;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* For retiring marks, which gives up the other lock while it asks the driver. It is taken first. */
static pthread_mutex_t sweeping = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t any_change = PTHREAD_COND_INITIALIZER; /* of a demand */
static struct meter meters[MOST_GPUS];
static int doorbell = -1;
static atomic_uint noted_batches, guest_waits;

const _Atomic uint8_t *meter_gate(const struct meter *meter)
{
    return &books.rules->gates[meter->gpu];
}

/* Pairs with read_demand() in daemon/scheduler.c. vgpud hears only of what may move a gate. */
static void publish(struct meter *meter, unsigned set, unsigned clear)
{
    unsigned before = meter->demand;
    meter->demand = (before | set) & ~clear;
    unsigned gained = meter->demand & ~before, lost = before & ~meter->demand;
    if (!gained && !lost)
        return;
    books.own->demand[meter->gpu] = meter->demand;
    enum gate gate = *meter_gate(meter);
    if ((gained | lost) & DEMAND_ATTACHED || (gained && gate == GATE_CLOSED) ||
        (lost && !(meter->demand & DEMAND_ACTIVE) && gate != GATE_FREE))
        send(WORKER_BELL_FD, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    if ((gained | lost) & DEMAND_ACTIVE)
        pthread_cond_broadcast(&any_change);
}

static struct mark *oldest_in(const struct lane *lane)
{
    return (struct mark *)lane->marks.next;
}

/* A graph may wait in a task of its own, or for its task to have a turn after any other. */
static bool is_running(const struct lane *lane)
{
    const struct mark *mark = oldest_in(lane);
    return mark->launches && (!mark->flags || !guest_waits || graph_flags_any_raised(mark->flags));
}

static struct lane *oldest_lane(const struct meter *meter, bool must_run)
{
    struct lane *oldest = NULL;
    FOR_EACH (struct lane, lane, &meter->lanes)
        if ((!must_run || is_running(lane)) &&
            (!oldest || oldest_in(lane)->number < oldest_in(oldest)->number))
            oldest = lane;
    return oldest;
}

static bool is_busy(const struct meter *meter)
{
    return meter->in_flight && (!meter->waits || oldest_lane(meter, true));
}

/* Later batches may be waiting for the oldest, or for its place on the GPU. */
static struct mark *find_front(struct meter *meter, uint64_t now)
{
    const struct lane *lane = oldest_lane(meter, true);
    uint64_t front = lane ? oldest_in(lane)->number : 0;
    if (lane && front != meter->front)
        meter->front_since = max_u64(lane->since, meter->front_seen);
    meter->front = front;
    meter->front_seen = now;
    return lane ? oldest_in(lane) : NULL;
}

static void count_time(struct meter *meter, uint64_t now)
{
    if (is_busy(meter))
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
    pthread_mutex_unlock(&lock);
    CUresult status =
        wait ? backend.cuEventSynchronize(mark->event) : backend.cuEventQuery(mark->event);
    if (status == CUDA_SUCCESS && mark->launches)
        console_forward_early(mark->event);
    if (status_is_fatal(status))
        books_note_fault(FAULT_DEVICE);
    pthread_mutex_lock(&lock);
    return status != CUDA_ERROR_NOT_READY;
}

static void retire_oldest(struct meter *meter, struct lane *lane)
{
    struct mark *mark = (struct mark *)list_pop(&lane->marks);
    lane->finished = mark->place;
    lane->launches -= mark->launches;
    meter->in_flight -= mark->launches;
    meter->waits -= mark->may_wait;
    noted_batches -= mark->flags != NULL;
    list_append(&meter->spare[mark->is_light], &mark->link);
    if (meter->held_up)
        eventfd_write(doorbell, 1);
    meter->held_up = false;
}

/* Retires what is done, and gives the earliest time at which any of its batches may have begun. */
static uint64_t sweep_lane(struct meter *meter, struct lane *lane)
{
    uint64_t began = oldest_in(lane)->launches ? lane->since : meter->last_sweep;
    const struct list *last = lane->marks.previous, *retired = NULL;
    unsigned launches = 0;
    while (retired != last && is_reached(oldest_in(lane), false)) {
        retired = lane->marks.next;
        launches += oldest_in(lane)->launches;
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

/* With the lock, and gives it up meanwhile. Others can then only add marks and lanes. */
static void sweep(struct meter *meter)
{
    pthread_mutex_unlock(&lock);
    pthread_mutex_lock(&sweeping);
    pthread_mutex_lock(&lock);
    if (!meter->sampling)
        count_time(meter, clock_now());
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

/* Sweeps leave the lane alone meanwhile. The one that follows retires the mark. */
static void await_oldest(struct meter *meter)
{
    pthread_mutex_unlock(&lock);
    pthread_mutex_lock(&sweeping);
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&sweeping);
    const struct lane *lane = meter->waits ? NULL : oldest_lane(meter, false);
    if (lane && !oldest_in(lane)->is_light) {
        meter->awaited = &lane->link;
        is_reached(oldest_in(lane), true);
        meter->awaited = NULL;
    }
    sweep(meter);
}

static void pause_until(struct meter *meter, uint64_t deadline)
{
    struct timespec until = to_timespec(deadline);
    pthread_cond_timedwait(&meter->wake, &lock, &until);
}

static void sample(struct meter *meter)
{
    uint64_t began = clock_now();
    meter->sampling = true;
    pause_until(meter, began + SAMPLE_EVERY);
    uint64_t now = clock_now(), due = meter->launched;
    sweep(meter);
    if (meter->launched - meter->in_flight < due && is_busy(meter))
        utilisation_add(meter->gpu, now - began, now);
    meter->counted_until = clock_now();
    meter->sampling = false;
}

static void poll_lanes(struct meter *meter)
{
    uint64_t now = clock_now(), moved = meter->last_progress;
    FOR_EACH (const struct lane, lane, &meter->lanes)
        moved = max_u64(moved, lane->since);
    pause_until(meter, now + min_u64(SHORTEST_NAP + (now - moved) / 16, SAMPLE_EVERY));
    sweep(meter);
}

/* Marks of work that needs no turn are left alone, until something depends on them. */
static bool must_follow(const struct meter *meter)
{
    return meter->in_flight ||
           (!list_empty(&meter->lanes) && (meter->held_up || meter->abandoned || !meter->users));
}

static void follow_once(struct meter *meter)
{
    enum gate gate = meter->users ? *meter_gate(meter) : GATE_CLOSED;
    uint64_t linger = gate == GATE_FREE ? STOP_SAMPLING_AFTER : gate == GATE_TURN ? IDLE_GAP : 0;
    uint64_t now = clock_now();
    if (meter->in_batch || is_busy(meter)) {
        meter->last_busy = now;
        publish(meter, DEMAND_ACTIVE, 0);
    } else if (now >= meter->last_busy + linger) {
        publish(meter, 0, DEMAND_ACTIVE);
    }
    bool has_work = must_follow(meter), is_active = meter->demand & DEMAND_ACTIVE;
    if (gate == GATE_FREE && (has_work ? !meter->held_up : is_active))
        sample(meter);
    else if (has_work && (meter->waits || oldest_in(oldest_lane(meter, false))->is_light))
        poll_lanes(meter);
    else if (has_work)
        await_oldest(meter);
    else if (is_active && !meter->in_batch)
        pause_until(meter, meter->last_busy + linger);
    else if (meter->users)
        pthread_cond_wait(&meter->wake, &lock);
}

static void *follow(void *argument)
{
    struct meter *meter = argument;
    backend.cuCtxSetCurrent(meter->primary);
    pthread_mutex_lock(&lock);
    while (meter->users || !list_empty(&meter->lanes))
        follow_once(meter);
    backend.cuCtxSetCurrent(NULL);
    meter->has_thread = false;
    pthread_cond_broadcast(&any_change);
    pthread_mutex_unlock(&lock);
    return NULL;
}

static bool start(struct meter *meter, unsigned gpu, CUcontext primary)
{
    *meter = (struct meter){.gpu = gpu, .primary = primary, .launch_time = 10 * MILLISECOND};
    list_init(&meter->lanes);
    list_init(&meter->spare[false]);
    list_init(&meter->spare[true]);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&meter->wake, &monotonic);
    meter->has_thread = meters_doorbell() >= 0 && thread_start("vgpu-meter", follow, meter);
    return meter->has_thread;
}

CUresult meter_open(unsigned ordinal, CUcontext primary, struct meter **opened)
{
    unsigned gpu = books_gpu(ordinal);
    struct meter *meter = &meters[gpu];
    pthread_mutex_lock(&lock);
    bool running = meter->users || start(meter, gpu, primary);
    if (running) {
        meter->users++;
        publish(meter, DEMAND_ATTACHED, 0);
        *opened = meter;
    }
    pthread_mutex_unlock(&lock);
    return running ? CUDA_SUCCESS : CUDA_ERROR_OPERATING_SYSTEM;
}

void meter_close(struct meter *meter)
{
    pthread_mutex_lock(&lock);
    if (--meter->users == 0) {
        pthread_cond_signal(&meter->wake);
        while (meter->has_thread)
            pthread_cond_wait(&any_change, &lock);
        for (size_t i = 0; i < COUNT_OF(meter->spare); i++)
            for (struct mark *mark; (mark = (struct mark *)list_pop(&meter->spare[i])); free(mark))
                backend.cuEventDestroy_v2(mark->event);
        publish(meter, 0, meter->demand);
        pthread_cond_destroy(&meter->wake);
    }
    pthread_mutex_unlock(&lock);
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
    pthread_mutex_lock(&lock);
    if (list_empty(&lane->marks)) {
        free(lane);
    } else {
        lane->is_abandoned = true;
        meter->abandoned++;
        pthread_cond_signal(&meter->wake);
    }
    pthread_mutex_unlock(&lock);
}

static bool is_blocked(const struct meter *meter, const struct lane *lane, uint64_t now)
{
    return lane->launches && meter->waits && !is_running(lane) && now > lane->since + BLOCKED_AFTER;
}

static bool is_stalled(const struct meter *meter, const struct lane *lane, uint64_t now)
{
    return is_blocked(meter, lane, now) || (lane->launches && now > lane->since + STALLED_AFTER);
}

struct reading meter_read(struct meter *meter, const struct lane *lane)
{
    pthread_mutex_lock(&lock);
    uint64_t now = clock_now();
    struct reading reading = {.in_flight = meter->in_flight,
                              .launch_time = meter->launch_time,
                              .has_launched = meter->launched,
                              .own_time = meter->own_time,
                              .has_company = lane && meter->in_flight > lane->launches,
                              .is_stalled = lane && is_stalled(meter, lane, now),
                              .is_blocked = lane && is_blocked(meter, lane, now)};
    if (!lane || *meter_gate(meter) != GATE_FREE) {
        FOR_EACH (const struct lane, other, &meter->lanes)
            reading.in_flight -= is_stalled(meter, other, now) ? other->launches : 0;
        reading.front_for = find_front(meter, now) ? now - meter->front_since : 0;
        reading.front = meter->front;
    }
    pthread_mutex_unlock(&lock);
    return reading;
}

void meter_catch_up(struct meter *meter)
{
    pthread_mutex_lock(&lock);
    unsigned before = meter->in_flight;
    sweep(meter);
    if (meter->in_flight != before && !meter->sampling)
        pthread_cond_signal(&meter->wake);
    pthread_mutex_unlock(&lock);
}

void meter_wait(struct meter *meter, bool for_turn)
{
    pthread_mutex_lock(&lock);
    if (!meter->held_up && (meter->sampling || !meter->in_flight))
        pthread_cond_signal(&meter->wake);
    meter->held_up = true;
    meter->is_wanted |= for_turn;
    publish(meter, for_turn ? DEMAND_WAITING : 0, 0);
    pthread_mutex_unlock(&lock);
}

int meters_doorbell(void)
{
    if (doorbell < 0)
        doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return doorbell;
}

void meters_begin_review(void)
{
    for (struct meter *meter = meters; meter < meters + MOST_GPUS; meter++)
        meter->is_wanted = false;
}

void meters_end_review(void)
{
    pthread_mutex_lock(&lock);
    for (struct meter *meter = meters; meter < meters + MOST_GPUS; meter++)
        if (meter->users && !meter->is_wanted)
            publish(meter, 0, DEMAND_WAITING);
    pthread_mutex_unlock(&lock);
}

bool meter_begin_batch(struct meter *meter, unsigned room, bool heed_gate)
{
    pthread_mutex_lock(&lock);
    bool was_idle = !(meter->demand & DEMAND_ACTIVE);
    publish(meter, DEMAND_ACTIVE, 0);
    bool begun = !heed_gate || *meter_gate(meter) != GATE_CLOSED;
    meter->in_batch = begun;
    if (begun) {
        meter->batch_room = room;
        meter->batch_began = clock_now();
        meter->batch_timed = 0;
        meter->own_time = *meter_gate(meter) == GATE_CLOSED ? meter->own_time : 0;
    }
    if (was_idle)
        pthread_cond_signal(&meter->wake);
    pthread_mutex_unlock(&lock);
    return begun;
}

static struct mark *take_mark(struct meter *meter, bool is_light)
{
    pthread_mutex_lock(&lock);
    struct mark *mark = (struct mark *)list_pop(&meter->spare[is_light]);
    pthread_mutex_unlock(&lock);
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

/* NULL only if nothing runs any more. */
static struct mark *record_mark(struct meter *meter, struct marking marking)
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

static void add_mark(struct meter *meter, struct mark *mark, struct marking marking,
                     const struct graph_flags *flags)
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
    struct mark *mark = record_mark(meter, marking);
    pthread_mutex_lock(&lock);
    if (mark)
        add_mark(meter, mark, marking, NULL);
    pthread_mutex_unlock(&lock);
}

void meter_end_batch(struct meter *meter, struct marking marking)
{
    struct mark *mark = record_mark(meter, marking);
    pthread_mutex_lock(&lock);
    bool was_drained = !meter->in_flight;
    if (was_drained)
        meter->last_progress = meter->last_busy = meter->counted_until = clock_now();
    if (mark)
        add_mark(meter, mark, marking, meter->batch_flags);
    else
        noted_batches -= meter->batch_flags != NULL;
    meter->in_batch = false;
    meter->batch_flags = NULL;
    bool must_wake = (was_drained || meter->waits) && !meter->sampling;
    pthread_mutex_unlock(&lock);
    if (must_wake)
        pthread_cond_signal(&meter->wake);
}

bool meter_has_waits(const struct meter *meter)
{
    return meter->waits;
}

void meter_note_batch(struct meter *meter, const struct graph_flags *flags)
{
    pthread_mutex_lock(&lock);
    if (meter->in_batch && !meter->batch_flags) {
        meter->batch_flags = flags;
        noted_batches++;
    }
    pthread_mutex_unlock(&lock);
}

void meter_forget_flags(struct meter *meter, const struct graph_flags *flags)
{
    static const struct graph_flags none;
    pthread_mutex_lock(&lock);
    if (meter->batch_flags == flags)
        meter->batch_flags = &none;
    FOR_EACH (struct lane, lane, &meter->lanes)
        FOR_EACH (struct mark, mark, &lane->marks)
            if (mark->flags == flags)
                mark->flags = &none;
    pthread_mutex_unlock(&lock);
}

bool meters_have_noted_batch(void)
{
    return noted_batches;
}

void meter_end_finished_batch(struct meter *meter)
{
    pthread_mutex_lock(&lock);
    meter->in_batch = false;
    meter->own_time += *meter_gate(meter) == GATE_CLOSED ? clock_now() - meter->batch_began : 0;
    if (!is_busy(meter)) {
        meter->last_progress = meter->last_busy = clock_now();
        counter_add(&books.own->busy_time[meter->gpu], meter->last_progress - meter->batch_began);
        pthread_cond_signal(&meter->wake);
    }
    pthread_mutex_unlock(&lock);
}

void meters_guest_wait_began(void)
{
    guest_waits++;
}

void meters_guest_wait_ended(void)
{
    guest_waits--;
}

/* The driver may block the dispatcher, behind launches that no mark yet follows. */
static uint64_t time_open_batch(struct meter *meter, uint64_t now, uint64_t elapsed)
{
    if (!meter->in_batch || guest_waits)
        return 0;
    uint64_t since = max_u64(meter->batch_began, meter->last_progress) + LOADING_TIME;
    meter->batch_timed = now > since ? meter->batch_timed + min_u64(elapsed, now - since) : 0;
    return meter->batch_timed / meter->batch_room;
}

static uint64_t time_launches(struct meter *meter, uint64_t now, uint64_t elapsed)
{
    if (books.rules->times_only_contention && !books.rules->is_contended[meter->gpu])
        elapsed = 0;
    if (!meter->sampling)
        count_time(meter, now);
    uint64_t longest = time_open_batch(meter, now, elapsed);
    struct mark *front = find_front(meter, now);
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
    pthread_mutex_lock(&lock);
    while (!any_is_active()) {
        pthread_cond_wait(&any_change, &lock);
        last_call = clock_now();
    }
    uint64_t now = clock_now(), elapsed = min_u64(now - last_call, longest), most = 0;
    last_call = now;
    for (struct meter *meter = meters; meter < meters + MOST_GPUS; meter++)
        if (meter->demand & DEMAND_ACTIVE)
            most = max_u64(most, time_launches(meter, now, elapsed));
    pthread_mutex_unlock(&lock);
    return most;
}
