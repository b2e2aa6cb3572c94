#include "host/worker/accounting/gate.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "host/launch.h"
#include "host/worker/accounting/meter.h"
#include "host/worker/core/job.h"
#include "host/worker/core/outbox.h"
#include "host/worker/core/session.h"
#include "host/worker/core/tenant.h"

/* Enough to keep the GPU busy while a thread wakes. The next tenant waits for it to drain. */
#define TIME_IN_FLIGHT (3 * MILLISECOND)
/* A kernel that has run for this long may be waiting for a launch in another stream. */
#define STUCK_AFTER (100 * MILLISECOND)

enum {
    MOST_IN_TURN = 64, /* launches in flight */
    MOST_ALONE = 32768,
    /* The watchdog gives a batch the time limit of all its launches. */
    LARGEST_TIMED_BATCH = 16,
    LARGEST_BATCH = 128,
};

static struct {
    const struct stream *stream; /* NULL between batches */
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
static const struct stream *urgent;
static uint64_t caught_up; /* the devices whose meters have, in this review */

static void mark(const struct stream *stream, bool may_wait)
{
    meter_mark(stream->object.context->meter,
               (struct marking){stream->lane, stream->driver, 0, may_wait});
}

void gate_end_batch(void)
{
    const struct stream *stream = batch.stream;
    if (!stream)
        return;
    struct context *context = stream->object.context;
    context_enter(context);
    meter_end_batch(context->meter,
                    (struct marking){stream->lane, stream->driver, batch.launches, false});
    batch.stream = NULL;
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

void gate_begin_review(bool is_pressed, const struct stream *awaited)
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

static void catch_up_once(const struct context *context)
{
    uint64_t bit = UINT64_C(1) << context->device;
    if (!(caught_up & bit))
        meter_catch_up(context->meter);
    caught_up |= bit;
}

static bool is_full(const struct stream *stream, unsigned places)
{
    uint64_t queued = stream->lane->submitted - stream->lane->finished;
    if (queued < QUEUE_PLACES)
        return false;
    bool fits =
        stream == urgent || (places < PLACES_PER_SIGNAL && queued + places <= QUIET_QUEUE_PLACES);
    return !fits || !meter_has_waits(stream->object.context->meter);
}

/* Marks come at every half of the queue at least, so a full one has some to wait for. */
static bool make_room(struct stream *stream, unsigned places)
{
    struct context *context = stream->object.context;
    gate_end_batch();
    context_enter(context);
    const struct lane *lane = stream->lane;
    if (lane->submitted - lane->marked >= QUEUE_PLACES / 2)
        mark(stream, false);
    if (is_full(stream, places) && list_empty(&stream->held))
        meter_catch_up(context->meter);
    else if (is_full(stream, places))
        catch_up_once(context);
    if (is_full(stream, places))
        meter_wait(context->meter, false);
    return !is_full(stream, places);
}

bool gate_take_places(struct stream *stream, unsigned places)
{
    struct lane *lane = stream->lane;
    struct context *context = stream->object.context;
    stream->places_taken = 0;
    if (!places || (context->captures && context_enter(context) == CUDA_SUCCESS &&
                    stream_is_capturing(stream)))
        return true;
    if ((is_full(stream, places) || lane->submitted - lane->marked >= QUEUE_PLACES / 2) &&
        !make_room(stream, places))
        return false;
    stream->places_taken = places;
    lane->submitted += places;
    return true;
}

void gate_note_wait(const struct stream *stream)
{
    if (!stream_is_capturing(stream))
        mark(stream, true);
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

static bool try_to_begin(const struct stream *stream, struct meter_snapshot *snapshot)
{
    struct meter *meter = stream->object.context->meter;
    struct exception *exception = &exceptions[stream->object.context->device];
    enum gate gate = batch.gate_was = *meter_gate(meter);
    *snapshot = meter_take_snapshot(meter, stream->lane);
    bool may_jump = gate == GATE_CLOSED && is_stuck(exception, *snapshot);
    batch.room = room_at(gate, *snapshot, stream->lane);
    if (!batch.room || (gate == GATE_CLOSED && !may_jump) ||
        !meter_begin_batch(meter, batch.room, !may_jump))
        return false;
    *exception = may_jump ? (struct exception){snapshot->front, clock_now(),
                                               max_u64(exception->patience, STUCK_AFTER)}
                          : (struct exception){0};
    return true;
}

static bool begin_batch(struct stream *stream)
{
    struct context *context = stream->object.context;
    struct meter_snapshot snapshot;
    if (!try_to_begin(stream, &snapshot)) {
        /* Behind a host function a turn is of no use. */
        if (snapshot.is_blocked && !pressed)
            meter_wait(context->meter, false);
        else
            ask_for_turn(context->meter);
        if (snapshot.front_for > TIME_IN_FLIGHT)
            catch_up_once(context);
        /* It looks again after meter_wait, or the change that it waits for could go unheard. */
        if (!try_to_begin(stream, &snapshot)) {
            if (snapshot.is_blocked)
                stream->shut_out_at = 0;
            else if (batch.gate_was == GATE_CLOSED && !stream->shut_out_at)
                stream->shut_out_at = clock_now();
            return false;
        }
    }
    histogram_record(&tenant.entry->queue_wait,
                     stream->shut_out_at ? clock_now() - stream->shut_out_at : 0);
    stream->shut_out_at = 0;
    if (meter_has_waits(context->meter))
        mark(stream, false);
    batch.stream = stream;
    batch.gate = meter_gate(context->meter);
    batch.launches = 1;
    batch.launches_seen = 0;
    return true;
}

CUresult gate_enter(uint32_t id, CUstream *driver)
{
    struct stream *stream = handle_get(id);
    if (stream == batch.stream && batch.launches < batch.room &&
        atomic_load_explicit(batch.gate, memory_order_relaxed) == batch.gate_was) {
        batch.launches++;
        return stream_for_work(id, driver);
    }
    /* Marks that are made here come before this command. */
    stream->lane->submitted -= stream->places_taken;
    gate_end_batch();
    CUresult status = context_enter(stream->object.context);
    /* Captured work is charged when its graph is launched. */
    if (status == CUDA_SUCCESS && !stream_is_capturing(stream)) {
        if (!begin_batch(stream))
            return STATUS_MUST_WAIT;
        stream->lane->submitted += stream->places_taken;
    }
    return status == CUDA_SUCCESS ? stream_for_work(id, driver) : status;
}

CUresult gate_enter_alone(uint32_t id, CUstream *driver)
{
    batch.room = 0;
    CUresult status = gate_enter(id, driver);
    batch.room = 0;
    return status;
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
        session_dismiss();
    eventfd_read(meters_doorbell(), &(eventfd_t){0});
}

/* Other threads of the guest still get their answers. */
static void sleep_at_gate(void)
{
    jobs_advance();
    jobs_hand_off();
    outbox_flush();
    int doorbell = gate_doorbell(outbox_empty() ? STALLED_AFTER : MILLISECOND);
    poll(&(struct pollfd){doorbell, POLLIN, 0}, 1, -1);
    gate_answer_doorbell();
}

/*
 * With work running the tenant is being charged already, and that work may be waiting for this.
 * Between a program's turns, a little is not worth holding up its other threads for.
 */
void gate_enter_own(struct meter *meter)
{
    for (;;) {
        struct meter_snapshot snapshot = meter_take_snapshot(meter, NULL);
        bool may_jump =
            snapshot.front || (snapshot.has_launched && snapshot.own_time < TIME_IN_FLIGHT);
        if (meter_begin_batch(meter, 1, !may_jump))
            return;
        ask_for_turn(meter);
        if (*meter_gate(meter) == GATE_CLOSED)
            sleep_at_gate();
    }
}
