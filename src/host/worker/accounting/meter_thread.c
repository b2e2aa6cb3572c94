/* The thread that follows a meter's marks while it is open, and the demand that vgpud reads. */
#include <stdlib.h>
#include <sys/socket.h>

#include "base/thread.h"
#include "host/launch.h"
#include "host/worker/accounting/meter.h"
#include "host/worker/accounting/meter_state.h"
#include "host/worker/accounting/utilisation.h"
#include "host/worker/core/tenant.h"

/* A tenant keeps its turn through this, or one that syncs after each launch would always lose. */
#define IDLE_GAP (500 * MICROSECOND)
/* A tenant that is alone is only sampled, so that its launches wake no thread. */
#define SAMPLE_EVERY (5 * MILLISECOND)
#define STOP_SAMPLING_AFTER (100 * MILLISECOND)
/* The thread cannot sleep on a mark while streams wait for the guest, so it looks now and then. */
#define SHORTEST_NAP (100 * MICROSECOND)

pthread_cond_t meters_demand_changed = PTHREAD_COND_INITIALIZER;

/* Taken first. Closing gives up the other lock while it waits. */
static pthread_mutex_t opening_locks[MOST_GPUS];

void meter_publish(struct meter *meter, unsigned set, unsigned clear)
{
    unsigned before = meter->demand;
    meter->demand = (before | set) & ~clear;
    unsigned gained = meter->demand & ~before, lost = before & ~meter->demand;
    if (!gained && !lost)
        return;
    tenant.entry->demand[meter->gpu] = meter->demand;
    enum gate gate = *meter_gate(meter);
    if ((gained | lost) & DEMAND_ATTACHED || (gained && gate == GATE_CLOSED) ||
        (lost && !(meter->demand & DEMAND_ACTIVE) && gate != GATE_FREE))
        send(WORKER_BELL_FD, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    if ((gained | lost) & DEMAND_ACTIVE)
        pthread_cond_broadcast(&meters_demand_changed);
}

static void pause_until(struct meter *meter, uint64_t deadline)
{
    struct timespec until = to_timespec(deadline);
    pthread_cond_clockwait(&meter->wake, &meters_lock, CLOCK_MONOTONIC, &until);
}

static void sample(struct meter *meter)
{
    uint64_t began = clock_now();
    meter->sampling = true;
    pause_until(meter, began + SAMPLE_EVERY);
    uint64_t now = clock_now(), due = meter->launched;
    lanes_sweep(meter);
    if (meter->launched - meter->in_flight < due && lanes_are_busy(meter))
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
    lanes_sweep(meter);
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
    bool is_open_ended = meter->in_batch || meter->own_running;
    if (is_open_ended || lanes_are_busy(meter)) {
        meter->last_busy = now;
        meter_publish(meter, DEMAND_ACTIVE, 0);
    } else if (now >= meter->last_busy + linger) {
        meter_publish(meter, 0, DEMAND_ACTIVE);
    }
    bool has_work = must_follow(meter), is_active = meter->demand & DEMAND_ACTIVE;
    if (gate == GATE_FREE && (has_work ? !meter->held_up : is_active))
        sample(meter);
    else if (has_work && (meter->waits || lane_oldest_mark(lanes_oldest(meter, false))->is_light))
        poll_lanes(meter);
    else if (has_work)
        lanes_await_oldest(meter);
    else if (is_active && !is_open_ended)
        pause_until(meter, meter->last_busy + linger);
    else if (meter->users)
        pthread_cond_wait(&meter->wake, &meters_lock);
}

static void *follow(void *argument)
{
    struct meter *meter = argument;
    backend.cuCtxSetCurrent(meter->primary);
    pthread_mutex_lock(&meters_lock);
    while (meter->users || !list_empty(&meter->lanes))
        follow_once(meter);
    backend.cuCtxSetCurrent(NULL);
    meter->has_thread = false;
    pthread_cond_broadcast(&meters_demand_changed);
    pthread_mutex_unlock(&meters_lock);
    return NULL;
}

static bool start(struct meter *meter, unsigned gpu, CUcontext primary)
{
    *meter = (struct meter){.gpu = gpu,
                            .primary = primary,
                            .wake = PTHREAD_COND_INITIALIZER,
                            .launch_time = 10 * MILLISECOND};
    list_init(&meter->lanes);
    list_init(&meter->spare[false]);
    list_init(&meter->spare[true]);
    meter->has_thread = meters_doorbell() >= 0 && thread_start("vgpu-meter", follow, meter);
    return meter->has_thread;
}

CUresult meter_open(unsigned ordinal, CUcontext primary, struct meter **opened)
{
    unsigned gpu = tenant_host_gpu(ordinal);
    struct meter *meter = &meters[gpu];
    pthread_mutex_lock(&opening_locks[gpu]);
    pthread_mutex_lock(&meters_lock);
    bool running = meter->users || start(meter, gpu, primary);
    if (running) {
        meter->users++;
        meter_publish(meter, DEMAND_ATTACHED, 0);
        *opened = meter;
    }
    pthread_mutex_unlock(&meters_lock);
    pthread_mutex_unlock(&opening_locks[gpu]);
    return running ? CUDA_SUCCESS : CUDA_ERROR_OPERATING_SYSTEM;
}

void meter_close(struct meter *meter)
{
    pthread_mutex_t *opening = &opening_locks[meter->gpu];
    pthread_mutex_lock(opening);
    pthread_mutex_lock(&meters_lock);
    if (--meter->users == 0) {
        pthread_cond_signal(&meter->wake);
        while (meter->has_thread)
            pthread_cond_wait(&meters_demand_changed, &meters_lock);
        for (size_t i = 0; i < COUNT_OF(meter->spare); i++)
            for (struct mark *mark; (mark = (struct mark *)list_pop(&meter->spare[i])); free(mark))
                backend.cuEventDestroy_v2(mark->event);
        meter_publish(meter, 0, meter->demand);
    }
    pthread_mutex_unlock(&meters_lock);
    pthread_mutex_unlock(opening);
}
