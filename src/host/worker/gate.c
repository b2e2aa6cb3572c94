#include "host/worker/gate.h"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "host/launch.h"
#include "host/worker/books.h"
#include "host/worker/job.h"
#include "host/worker/meter.h"
#include "host/worker/outbox.h"
#include "host/worker/session.h"

/* Enough to keep the GPU busy while a thread wakes. The next tenant waits for it to drain. */
#define TIME_IN_FLIGHT (3 * MILLISECOND)
#define SLOW_HOST_FUNCTION (20 * MILLISECOND)

enum {
    MOST_IN_TURN = 64, /* launches in flight */
    MOST_ALONE = 32768,
    MOST_BEHIND_HOST_FUNCTION = 1024,
    /* The watchdog gives a batch the time limit of all its launches. */
    LARGEST_TIMED_BATCH = 16,
    LARGEST_BATCH = 256,
};

static struct {
    const struct stream *stream; /* NULL between batches */
    const _Atomic uint8_t *gate;
    uint8_t gate_was;
    unsigned launches, launches_seen, room;
} batch;

/* Each GPU runs one at a time. */
static pthread_mutex_t host_functions_lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned host_functions;
static _Atomic uint64_t host_function_began; /* since when some has been running, or 0 */

static unsigned out_of_turn; /* launches since the last one that was in turn */

void gate_host_function_began(void)
{
    pthread_mutex_lock(&host_functions_lock);
    if (host_functions++ == 0)
        host_function_began = clock_now();
    pthread_mutex_unlock(&host_functions_lock);
}

void gate_host_function_ended(void)
{
    pthread_mutex_lock(&host_functions_lock);
    if (--host_functions == 0)
        host_function_began = 0;
    pthread_mutex_unlock(&host_functions_lock);
}

static bool host_function_is_slow(void)
{
    uint64_t began = host_function_began;
    return began && clock_now() - began > SLOW_HOST_FUNCTION;
}

void gate_end_batch(void)
{
    if (!batch.stream)
        return;
    struct context *context = batch.stream->object.context;
    context_enter(context);
    meter_end_batch(context->meter, batch.stream->driver, batch.launches);
    batch.stream = NULL;
}

void gate_end_stale_batch(void)
{
    if (batch.launches == batch.launches_seen)
        gate_end_batch();
    batch.launches_seen = batch.launches;
}

/* The size of the next batch, or 0 if it must wait. */
static unsigned room_at(enum gate gate, struct reading reading)
{
    uint64_t fitting = TIME_IN_FLIGHT / reading.launch_time;
    uint64_t most = gate == GATE_FREE ? MOST_ALONE : min_u64(1 + fitting, MOST_IN_TURN);
    bool is_timed = gate != GATE_FREE || books.rules->kernel_time;
    uint64_t room =
        min_u64(max_u64(fitting / 4, 1), is_timed ? LARGEST_TIMED_BATCH : LARGEST_BATCH);
    return gate != GATE_CLOSED && reading.in_flight + room <= most ? room : 0;
}

/* What is in flight may be waiting for this very launch, so holding it back could deadlock. */
static bool may_jump_queue(enum gate gate, struct reading reading, uint64_t waited)
{
    if (!reading.in_flight || gate == GATE_FREE || out_of_turn == MOST_BEHIND_HOST_FUNCTION)
        return false;
    if (host_function_is_slow())
        return true;
    return gate == GATE_TURN && waited > SECOND && reading.stalled_for > 4 * reading.launch_time;
}

/* Other threads of the guest still get their answers. */
static void sleep_at_gate(void)
{
    jobs_advance();
    jobs_hand_off();
    outbox_flush();
    struct pollfd fds[] = {
        {WORKER_BELL_FD, POLLIN, 0}, {meters_doorbell(), POLLIN, 0}, {jobs_doorbell(), POLLIN, 0}};
    poll(fds, COUNT_OF(fds), outbox_empty() ? SLOW_HOST_FUNCTION / MILLISECOND : 1);
    char rings[64];
    if (fds[0].revents && recv(WORKER_BELL_FD, rings, sizeof rings, MSG_DONTWAIT) == 0)
        session_end(NULL);
    if (fds[1].revents)
        eventfd_read(meters_doorbell(), &(eventfd_t){0});
}

static bool try_to_begin(struct meter *meter, enum gate gate, uint64_t waited)
{
    struct reading reading = meter_read(meter);
    batch.gate_was = gate;
    batch.room = room_at(gate, reading);
    if (batch.room && meter_begin_batch(meter, batch.room, true)) {
        out_of_turn = 0;
        return true;
    }
    if (batch.room || !may_jump_queue(gate, reading, waited))
        return false;
    out_of_turn++;
    batch.room = 1;
    return meter_begin_batch(meter, batch.room, false);
}

/* Other streams' finished work must not count against the tenant until the held stream moves. */
static bool make_room_beside_host_function(struct meter *meter, enum gate gate)
{
    if (gate == GATE_CLOSED || !host_function_is_slow())
        return false;
    unsigned finished = meter_skip_ahead(meter);
    out_of_turn -= min_u64(out_of_turn, finished);
    return finished;
}

static void begin_batch(const struct stream *stream)
{
    struct meter *meter = stream->object.context->meter;
    batch.gate = meter_gate(meter);
    uint64_t arrived = 0, waited = 0, shut_out = 0;
    enum gate gate;
    /* It looks again after meter_wait, or the change that it waits for could go unheard. */
    for (bool announced = false; gate = *batch.gate, !try_to_begin(meter, gate, waited);
         announced = !announced) {
        arrived = arrived ? arrived : clock_now();
        if (!announced) {
            meter_wait(meter);
            continue;
        }
        if (!make_room_beside_host_function(meter, gate))
            sleep_at_gate();
        uint64_t before = waited;
        waited = clock_now() - arrived;
        shut_out += gate == GATE_CLOSED ? waited - before : 0;
    }
    histogram_record(&books.own->queue_wait, shut_out);
    batch.stream = stream;
    batch.launches = 1;
    batch.launches_seen = 0;
}

CUresult gate_enter(uint32_t id, CUstream *driver)
{
    const struct stream *stream = handle_get(id);
    if (stream == batch.stream && batch.launches < batch.room &&
        atomic_load_explicit(batch.gate, memory_order_relaxed) == batch.gate_was) {
        batch.launches++;
        return stream_for_work(id, driver);
    }
    gate_end_batch();
    CUresult status = context_enter(stream->object.context);
    /* Captured work is charged when its graph is launched. */
    if (status == CUDA_SUCCESS && !stream_is_capturing(stream)) {
        begin_batch(stream);
        status = context_enter(stream->object.context);
    }
    return status == CUDA_SUCCESS ? stream_for_work(id, driver) : status;
}

/* With work in flight the tenant is being charged already, and that work may be waiting for this.
 */
void gate_enter_own(struct meter *meter)
{
    while (!meter_begin_batch(meter, 1, !meter_read(meter).in_flight)) {
        meter_wait(meter);
        if (*meter_gate(meter) == GATE_CLOSED)
            sleep_at_gate();
    }
}
