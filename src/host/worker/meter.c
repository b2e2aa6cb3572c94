#include "host/worker/meter.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "base/list.h"
#include "base/thread.h"
#include "host/launch.h"
#include "host/worker/books.h"
#include "host/worker/console.h"
#include "host/worker/session.h"
#include "host/worker/utilisation.h"
#include "protocol/terms.h"

/* A tenant keeps its turn through this, or one that syncs after each launch would always lose. */
#define IDLE_GAP (500 * MICROSECOND)
/* A tenant that is alone is only sampled, so that its launches wake no thread. */
#define SAMPLE_EVERY (5 * MILLISECOND)
#define STOP_SAMPLING_AFTER (100 * MILLISECOND)

struct mark {
    struct list link;
    CUevent event;
    unsigned launches; /* 0 while it is spare */
    bool is_noted;
};

struct meter {
    unsigned gpu, users;
    CUcontext primary;
    pthread_cond_t wake;

    struct list marks, spare;
    unsigned in_flight, batch_room;
    bool in_batch, batch_is_noted, held_up;
    bool has_thread, sampling;
    uint8_t demand;
    uint64_t batch_began;
    uint64_t last_progress; /* when a mark was reached, or the first was made */
    uint64_t counted_until; /* of its busy time */
    uint64_t launch_time;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t any_change = PTHREAD_COND_INITIALIZER; /* of a demand */
static struct meter meters[MOST_GPUS];
static int doorbell = -1;
static atomic_uint noted_batches;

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
    if ((gained | lost) & DEMAND_ATTACHED || (gained & DEMAND_WAITING && gate == GATE_CLOSED) ||
        (lost & DEMAND_ACTIVE && gate != GATE_FREE))
        send(WORKER_BELL_FD, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    if ((gained | lost) & DEMAND_ACTIVE)
        pthread_cond_broadcast(&any_change);
}

static void count_time(struct meter *meter, uint64_t now)
{
    if (!list_empty(&meter->marks))
        utilisation_add(meter->gpu, now - meter->counted_until, now);
    meter->counted_until = now;
}

/* It rises at once, so that a turn is not overfilled twice. */
static void learn_launch_time(struct meter *meter, uint64_t elapsed, unsigned launches)
{
    uint64_t each = elapsed / launches + 1;
    meter->launch_time = max_u64(each, (meter->launch_time + 3 * each) / 4);
}

static unsigned retire(struct meter *meter, struct mark *mark)
{
    unsigned launches = mark->launches;
    mark->launches = 0;
    meter->in_flight -= launches;
    noted_batches -= mark->is_noted;
    list_remove(&mark->link);
    list_append(&meter->spare, &mark->link);
    return launches;
}

/* Gives up the lock meanwhile. A failure counts as an end: the guest's next sync reports it. */
static unsigned retire_oldest(struct meter *meter, bool wait)
{
    struct mark *mark = (struct mark *)meter->marks.next;
    pthread_mutex_unlock(&lock);
    CUresult status =
        wait ? backend.cuEventSynchronize(mark->event) : backend.cuEventQuery(mark->event);
    if (status == CUDA_SUCCESS)
        console_forward_early(mark->event);
    pthread_mutex_lock(&lock);
    if (status == CUDA_ERROR_NOT_READY)
        return 0;
    if (status_is_fatal(status))
        books_note_fault(FAULT_DEVICE);
    uint64_t now = clock_now();
    if (wait) {
        count_time(meter, now);
        learn_launch_time(meter, now - meter->last_progress, mark->launches);
    }
    meter->last_progress = now;
    if (meter->held_up)
        eventfd_write(doorbell, 1);
    meter->held_up = false;
    return retire(meter, mark);
}

/* The oldest is the thread's. No mark is used again meanwhile, as only the dispatcher does that. */
unsigned meter_skip_ahead(struct meter *meter)
{
    unsigned skipped = 0;
    pthread_mutex_lock(&lock);
    for (struct list *link = meter->marks.previous; link != meter->marks.next;) {
        struct mark *mark = (struct mark *)link;
        pthread_mutex_unlock(&lock);
        CUresult status = backend.cuEventQuery(mark->event);
        pthread_mutex_lock(&lock);
        if (!mark->launches || link == meter->marks.next)
            break;
        link = link->previous;
        if (status == CUDA_SUCCESS)
            skipped += retire(meter, mark);
    }
    pthread_mutex_unlock(&lock);
    return skipped;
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
    uint64_t now = clock_now();
    unsigned finished = 0, due = meter->in_flight;
    /* The dispatcher may retire some of them meanwhile. */
    for (unsigned launches;
         finished < due && !list_empty(&meter->marks) && (launches = retire_oldest(meter, false));)
        finished += launches;
    if (finished)
        learn_launch_time(meter, now - began, finished);
    if (finished < due)
        utilisation_add(meter->gpu, now - began, now);
    meter->counted_until = clock_now();
    meter->sampling = false;
}

static void follow_once(struct meter *meter)
{
    enum gate gate = meter->users ? *meter_gate(meter) : GATE_CLOSED;
    uint64_t linger = gate == GATE_FREE ? STOP_SAMPLING_AFTER : gate == GATE_TURN ? IDLE_GAP : 0;
    bool drained = list_empty(&meter->marks) && !meter->in_batch;
    if (drained && clock_now() >= meter->last_progress + linger) {
        publish(meter, 0, DEMAND_ACTIVE);
        if (meter->users)
            pthread_cond_wait(&meter->wake, &lock);
    } else if (gate == GATE_FREE) {
        sample(meter);
    } else if (!list_empty(&meter->marks)) {
        retire_oldest(meter, true);
    } else if (drained) {
        pause_until(meter, meter->last_progress + linger);
    } else {
        pthread_cond_wait(&meter->wake, &lock);
    }
}

static void *follow(void *argument)
{
    struct meter *meter = argument;
    backend.cuCtxSetCurrent(meter->primary);
    pthread_mutex_lock(&lock);
    while (meter->users || meter->in_flight)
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
    list_init(&meter->marks);
    list_init(&meter->spare);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&meter->wake, &monotonic);
    if (doorbell < 0)
        doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    meter->has_thread = doorbell >= 0 && thread_start("vgpu-meter", follow, meter);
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
        for (struct mark *mark; (mark = (struct mark *)list_pop(&meter->spare)); free(mark))
            backend.cuEventDestroy_v2(mark->event);
        publish(meter, 0, meter->demand);
        pthread_cond_destroy(&meter->wake);
    }
    pthread_mutex_unlock(&lock);
}

struct reading meter_read(struct meter *meter)
{
    pthread_mutex_lock(&lock);
    struct reading reading = {meter->in_flight, meter->launch_time,
                              meter->in_flight ? clock_now() - meter->last_progress : 0};
    pthread_mutex_unlock(&lock);
    return reading;
}

void meter_wait(struct meter *meter)
{
    pthread_mutex_lock(&lock);
    meter->held_up = true;
    publish(meter, DEMAND_WAITING, 0);
    pthread_mutex_unlock(&lock);
}

int meters_doorbell(void)
{
    return doorbell;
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
        meter->held_up = false;
        publish(meter, 0, DEMAND_WAITING);
    }
    if (was_idle)
        pthread_cond_signal(&meter->wake);
    pthread_mutex_unlock(&lock);
    return begun;
}

static struct mark *take_mark(struct meter *meter)
{
    pthread_mutex_lock(&lock);
    struct mark *mark = (struct mark *)list_pop(&meter->spare);
    pthread_mutex_unlock(&lock);
    if (mark)
        return mark;
    mark = malloc(sizeof *mark);
    if (mark && backend.cuEventCreate(&mark->event, CU_EVENT_DISABLE_TIMING |
                                                        CU_EVENT_BLOCKING_SYNC) == CUDA_SUCCESS)
        return mark;
    free(mark);
    return NULL;
}

/* A capture that another context has begun refuses a mark, but it has refused the launches too. */
static bool nothing_runs(CUresult status)
{
    return status_is_fatal(status) || status == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT ||
           status == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

void meter_end_batch(struct meter *meter, CUstream stream, unsigned launches)
{
    struct mark *mark = take_mark(meter);
    CUresult status =
        mark ? backend.cuEventRecord(mark->event, stream) : backend.cuStreamQuery(stream);
    /* Work that no mark follows would escape the scheduler and the watchdog. */
    if (!nothing_runs(status) && (!mark || status != CUDA_SUCCESS))
        session_end("cannot follow its work on the GPU, as memory has run out");

    pthread_mutex_lock(&lock);
    bool was_drained = list_empty(&meter->marks);
    if (was_drained)
        meter->last_progress = meter->counted_until = clock_now();
    if (mark) {
        mark->launches = launches;
        mark->is_noted = meter->batch_is_noted;
        meter->in_flight += launches;
        list_append(&meter->marks, &mark->link);
    } else {
        noted_batches -= meter->batch_is_noted;
    }
    meter->in_batch = meter->batch_is_noted = false;
    bool must_wake = was_drained && !meter->sampling;
    pthread_mutex_unlock(&lock);
    if (must_wake)
        pthread_cond_signal(&meter->wake);
}

void meter_note_batch(struct meter *meter)
{
    pthread_mutex_lock(&lock);
    if (meter->in_batch && !meter->batch_is_noted) {
        meter->batch_is_noted = true;
        noted_batches++;
    }
    pthread_mutex_unlock(&lock);
}

bool meters_have_noted_batch(void)
{
    return noted_batches;
}

/* A driver whose queue is full blocks the dispatcher, behind launches that no mark yet follows. */
static uint64_t stuck_for(const struct meter *meter, uint64_t now)
{
    uint64_t since = max_u64(meter->batch_began, meter->last_progress) + LOADING_TIME;
    return meter->in_batch && now > since ? (now - since) / meter->batch_room : 0;
}

void meter_end_finished_batch(struct meter *meter)
{
    pthread_mutex_lock(&lock);
    meter->in_batch = false;
    if (list_empty(&meter->marks)) {
        meter->last_progress = clock_now();
        counter_add(&books.own->busy_time[meter->gpu], meter->last_progress - meter->batch_began);
        pthread_cond_signal(&meter->wake);
    }
    pthread_mutex_unlock(&lock);
}

uint64_t meters_longest_launch(void)
{
    uint64_t longest = 0;
    pthread_mutex_lock(&lock);
    for (bool active = false;; pthread_cond_wait(&any_change, &lock)) {
        uint64_t now = clock_now();
        for (struct meter *meter = meters; meter < meters + MOST_GPUS; meter++) {
            active |= (meter->demand & DEMAND_ACTIVE) != 0;
            longest = max_u64(longest, stuck_for(meter, now));
            if (!meter->in_flight)
                continue;
            if (!meter->sampling)
                count_time(meter, now);
            unsigned launches = ((const struct mark *)meter->marks.next)->launches;
            longest = max_u64(longest, (now - meter->last_progress) / launches);
        }
        if (active)
            break;
    }
    pthread_mutex_unlock(&lock);
    return longest;
}
