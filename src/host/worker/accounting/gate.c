#include "host/worker/accounting/gate.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "host/launch.h"
#include "host/worker/core/dismissal.h"
#include "host/worker/core/job.h"
#include "host/worker/core/session.h"
#include "host/worker/core/tenant.h"

/* Enough to keep the GPU busy while a thread wakes. The next tenant waits for it to drain. */
#define TIME_IN_FLIGHT (3 * MILLISECOND)
/* A kernel that has run for this long may be waiting for a launch in another stream. */
#define STUCK_AFTER (100 * MILLISECOND)
/* Of own work that waits for a turn. */
#define SHORTEST_NAP (50 * MICROSECOND)
#define LONGEST_NAP (2 * MILLISECOND)

enum {
    MOST_IN_TURN = 64, /* launches in flight */
    MOST_ALONE = 32768,
    /* The watchdog gives a batch the time limit of all its launches. */
    LARGEST_TIMED_BATCH = 16,
    LARGEST_BATCH = 128,
};

static struct {
    const struct gate_queue *queue; /* NULL between batches */
    const _Atomic uint8_t *gate;
    uint8_t gate_was;
    unsigned launches, launches_seen, room;
} batch;

/* The launches that have gone out of turn on a GPU, since the last one that was in turn. */
static struct exception {
    uint64_t front; /* the batch that the latest was let in for */
    uint64_t made_at;
    uint64_t patience; /* with the next batch that runs long */
} exceptions[MOST_DEVICES];

static bool pressed, has_asked;
static const struct gate_queue *urgent;
static uint64_t caught_up; /* the devices whose meters have, in this review */

static void mark(const struct gate_queue *queue, bool may_wait)
{
    meter_mark(queue->meter, (struct marking){queue->lane, *queue->driver, 0, may_wait});
}

void gate_end_batch(void)
{
    const struct gate_queue *queue = batch.queue;
    if (!queue)
        return;
    context_enter(queue->context);
    meter_end_batch(queue->meter,
                    (struct marking){queue->lane, *queue->driver, batch.launches, false});
    batch.queue = NULL;
}

void gate_end_stale_batch(void)
{
    if (batch.launches == batch.launches_seen)
        gate_end_batch();
    batch.launches_seen = batch.launches;
}

static void ask_for_turn(struct meter *meter)
{
    has_asked = true;
    meter_wait(meter, true);
}

bool gate_needs_review(void)
{
    return has_asked;
}

void gate_begin_review(bool is_pressed, const struct gate_queue *awaited)
{
    urgent = awaited;
    pressed = is_pressed;
    has_asked = false;
    caught_up = 0;
    meters_begin_review();
}

void gate_end_review(void)
{
    gate_end_batch();
    meters_end_review();
    pressed = false;
    urgent = NULL;
}

static void catch_up_once(const struct gate_queue *queue)
{
    uint64_t bit = UINT64_C(1) << queue->context->device;
    if (!(caught_up & bit))
        meter_catch_up(queue->meter);
    caught_up |= bit;
}

static bool is_full(const struct gate_queue *queue, unsigned places)
{
    uint64_t queued = queue->lane->submitted - queue->lane->finished;
    if (queued < QUEUE_PLACES)
        return false;
    bool fits =
        queue == urgent || (places < PLACES_PER_SIGNAL && queued + places <= QUIET_QUEUE_PLACES);
    return !fits || !meter_has_waits(queue->meter);
}

/* Marks come at every half of the queue at least, so a full one has some to wait for. */
static bool make_room(struct gate_queue *queue, unsigned places, bool has_held_commands)
{
    gate_end_batch();
    context_enter(queue->context);
    const struct lane *lane = queue->lane;
    if (lane->submitted - lane->marked >= QUEUE_PLACES / 2)
        mark(queue, false);
    if (is_full(queue, places) && !has_held_commands)
        meter_catch_up(queue->meter);
    else if (is_full(queue, places))
        catch_up_once(queue);
    if (is_full(queue, places))
        meter_wait(queue->meter, false);
    return !is_full(queue, places);
}

bool gate_take_places(struct gate_queue *queue, unsigned places, bool has_held_commands)
{
    struct lane *lane = queue->lane;
    queue->places_taken = 0;
    if (!places)
        return true;
    if ((is_full(queue, places) || lane->submitted - lane->marked >= QUEUE_PLACES / 2) &&
        !make_room(queue, places, has_held_commands))
        return false;
    queue->places_taken = places;
    lane->submitted += places;
    return true;
}

void gate_note_wait(const struct gate_queue *queue)
{
    mark(queue, true);
}

/*
 * A kernel that spins until a later launch has run is charged all the while, so its tenant's turn
 * would never come. Kernels that are merely long must not let each other in for ever, though. They
 * differ in that one that was waiting ends soon after the launch.
 */
static bool is_stuck(struct exception *exception, struct meter_snapshot snapshot)
{
    if (exception->front && exception->front != snapshot.front) {
        bool was_waiting = clock_now() - exception->made_at < STALLED_AFTER;
        exception->patience += was_waiting ? exception->patience / 64 : 3 * exception->patience;
        exception->front = 0;
    }
    return snapshot.front_for > max_u64(exception->patience, STUCK_AFTER);
}

/* The size of the next batch, or 0 if the work in flight leaves no room for it. */
static unsigned room_at(enum gate gate, struct meter_snapshot snapshot, const struct lane *lane)
{
    uint64_t fitting = TIME_IN_FLIGHT / snapshot.launch_time;
    bool is_timed = gate != GATE_FREE || tenant.rules->kernel_time;
    uint64_t room =
        min_u64(max_u64(fitting / 4, 1), is_timed ? LARGEST_TIMED_BATCH : LARGEST_BATCH);
    if (gate == GATE_FREE)
        return snapshot.in_flight < MOST_ALONE || lane->marked == lane->finished ? room : 0;
    if (snapshot.is_stalled)
        return pressed ? LARGEST_TIMED_BATCH : 0;
    return snapshot.in_flight + room <= min_u64(1 + fitting, MOST_IN_TURN) ? room : 0;
}

static bool try_to_begin(const struct gate_queue *queue, struct meter_snapshot *snapshot)
{
    struct meter *meter = queue->meter;
    struct exception *exception = &exceptions[queue->context->device];
    enum gate gate = batch.gate_was = *meter_gate(meter);
    *snapshot = meter_take_snapshot(meter, queue->lane);
    bool may_jump = gate == GATE_CLOSED && is_stuck(exception, *snapshot);
    batch.room = room_at(gate, *snapshot, queue->lane);
    if (!batch.room || (gate == GATE_CLOSED && !may_jump) ||
        !meter_begin_batch(meter, batch.room, !may_jump))
        return false;
    *exception = may_jump ? (struct exception){snapshot->front, clock_now(),
                                               max_u64(exception->patience, STUCK_AFTER)}
                          : (struct exception){0};
    return true;
}

static bool begin_batch(struct gate_queue *queue)
{
    struct meter_snapshot snapshot;
    if (!try_to_begin(queue, &snapshot)) {
        /* Behind a host function a turn is of no use. */
        if (snapshot.is_blocked && !pressed)
            meter_wait(queue->meter, false);
        else
            ask_for_turn(queue->meter);
        if (snapshot.front_for > TIME_IN_FLIGHT)
            catch_up_once(queue);
        /* It looks again after meter_wait, or the change that it waits for could go unheard. */
        if (!try_to_begin(queue, &snapshot)) {
            if (snapshot.is_blocked)
                queue->shut_out_at = 0;
            else if (batch.gate_was == GATE_CLOSED && !queue->shut_out_at)
                queue->shut_out_at = clock_now();
            return false;
        }
    }
    histogram_record(&tenant.entry->queue_wait,
                     queue->shut_out_at ? clock_now() - queue->shut_out_at : 0);
    queue->shut_out_at = 0;
    if (meter_has_waits(queue->meter))
        mark(queue, false);
    batch.queue = queue;
    batch.gate = meter_gate(queue->meter);
    batch.launches = 1;
    batch.launches_seen = 0;
    return true;
}

CUresult gate_enter(struct gate_queue *queue)
{
    if (queue == batch.queue && batch.launches < batch.room &&
        atomic_load_explicit(batch.gate, memory_order_relaxed) == batch.gate_was) {
        batch.launches++;
        return CUDA_SUCCESS;
    }
    /* Marks that are made here come before this command. */
    queue->lane->submitted -= queue->places_taken;
    gate_end_batch();
    CUresult status = context_enter(queue->context);
    if (status != CUDA_SUCCESS)
        return status;
    if (!begin_batch(queue))
        return STATUS_MUST_WAIT;
    queue->lane->submitted += queue->places_taken;
    return CUDA_SUCCESS;
}

void gate_fill_batch(void)
{
    batch.room = 0;
}

struct meter *gate_isolate_launch(CUstream stream)
{
    const struct gate_queue *queue = batch.queue;
    if (!queue || *queue->driver != stream)
        return NULL;
    queue->lane->submitted -= queue->places_taken;
    if (--batch.launches)
        gate_end_batch();
    meter_begin_batch(queue->meter, 1, false);
    queue->lane->submitted += queue->places_taken;
    batch.queue = queue;
    batch.launches = batch.room = 1;
    return queue->meter;
}

int gate_doorbell(uint64_t within)
{
    static int all = -1, timer;
    if (all < 0) {
        all = epoll_create1(EPOLL_CLOEXEC);
        timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
        const int fds[] = {WORKER_BELL_FD, meters_doorbell(), jobs_doorbell(), timer};
        /* A worker that vgpud did not start has no bell. */
        for (size_t i = 0; i < COUNT_OF(fds); i++)
            if (epoll_ctl(all, EPOLL_CTL_ADD, fds[i], &(struct epoll_event){.events = EPOLLIN}) &&
                fds[i] != WORKER_BELL_FD)
                session_end("cannot wait for its turn. Raise the limit on open files.");
    }
    timerfd_settime(timer, 0, &(struct itimerspec){.it_value = to_timespec(within)}, NULL);
    return all;
}

void gate_answer_doorbell(void)
{
    char rings[64];
    if (recv(WORKER_BELL_FD, rings, sizeof rings, MSG_DONTWAIT) == 0)
        dismissal_obey();
    eventfd_read(meters_doorbell(), &(eventfd_t){0});
}

/*
 * With work running the tenant is being charged already, and that work may be waiting for this.
 * Between a program's turns, a little is not worth waiting for one.
 */
static bool own_work_may_jump(struct meter *meter)
{
    struct meter_snapshot snapshot = meter_take_snapshot(meter, NULL);
    return snapshot.front ||
           (snapshot.has_launched && !snapshot.has_own_work && snapshot.own_time < TIME_IN_FLIGHT);
}

bool gate_admits_own(struct meter *meter)
{
    return *meter_gate(meter) != GATE_CLOSED || own_work_may_jump(meter);
}

static bool try_own_work(struct meter *meter)
{
    return gate_admits_own(meter) && meter_begin_own_work(meter, !own_work_may_jump(meter));
}

/* The bell is the dispatcher's, so this looks now and then. */
void gate_enter_own(struct meter *meter)
{
    if (try_own_work(meter))
        return;
    meter_set_own_wait(meter, true);
    uint64_t began = clock_now();
    do {
        uint64_t nap = min_u64(SHORTEST_NAP + (clock_now() - began) / 32, LONGEST_NAP);
        nanosleep((struct timespec[]){to_timespec(nap)}, NULL);
    } while (!try_own_work(meter));
    meter_set_own_wait(meter, false);
}
