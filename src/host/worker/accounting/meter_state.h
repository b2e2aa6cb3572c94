/* What the meter's own files share. Its functions need meters_lock, but for mark_record. */
#pragma once

#include "host/ledger.h"
#include "host/worker/accounting/lane.h"
#include <pthread.h>

struct mark {
    struct list link; /* in its lane, or spare */
    CUevent event;
    uint64_t number, place;
    unsigned launches;
    bool is_light; /* its event cannot be slept on, and so takes no place in the driver's queue */
    bool may_wait;
    const struct running_flags *flags; /* if it follows a graph that waits for the guest */
    uint64_t timed;                    /* by the watchdog */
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
    const struct running_flags *batch_flags;
    bool in_batch, held_up, is_wanted;
    bool has_thread, sampling;
    uint8_t demand;
    uint64_t launched; /* since it was opened */
    uint64_t batch_began, batch_timed;
    unsigned own_running, own_waiting; /* of the worker's own work */
    uint64_t own_since, own_time;
    uint64_t last_progress; /* when a batch ended, or the first was made */
    uint64_t last_busy, last_sweep;
    uint64_t front, front_since, front_seen;
    uint64_t counted_until; /* of its busy time */
    uint64_t launch_time;
};

extern struct meter meters[MOST_GPUS];
extern pthread_mutex_t meters_lock;
extern pthread_cond_t meters_demand_changed;
extern atomic_uint meters_noted_batches, meters_guest_waits;

static inline struct mark *lane_oldest_mark(const struct lane *lane)
{
    return (struct mark *)lane->marks.next;
}

/* A graph may wait in a task of its own, or for its task to have a turn after any other. */
bool lane_is_running(const struct lane *lane);

struct lane *lanes_oldest(const struct meter *meter, bool must_run);

bool lanes_are_busy(const struct meter *meter);

/* Later batches may be waiting for the oldest, or for its place on the GPU. */
struct mark *lanes_find_front(struct meter *meter, uint64_t now);

void lanes_count_time(struct meter *meter, uint64_t now);

/* With the lock, and gives it up meanwhile. Others can then only add marks and lanes. */
void lanes_sweep(struct meter *meter);

/* Sweeps leave the lane alone meanwhile. The one that follows retires the mark. */
void lanes_await_oldest(struct meter *meter);

/* NULL only if nothing runs any more. */
struct mark *mark_record(struct meter *meter, struct marking marking);

void mark_add(struct meter *meter, struct mark *mark, struct marking marking,
              const struct running_flags *flags);

/* Pairs with read_demand() in daemon/policy/scheduler.c. vgpud hears only of what may move a gate.
 */
void meter_publish(struct meter *meter, unsigned set, unsigned clear);
