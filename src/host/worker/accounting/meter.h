/*
 * Follows this worker's work on one GPU, and tells vgpud what it wants there. An event marks the
 * end of each batch of launches, and a thread notes when it is reached.
 *
 * A stream may wait for the guest, or for another GPU. While any does, a mark goes before each
 * batch too, so that a batch that has not started is neither timed nor charged.
 */
#pragma once

#include "base/clock.h"
#include "host/ledger.h"
#include "host/worker/accounting/lane.h"
#include "host/worker/driver/backend.h"

/* A launch may first have to load code, as libraries do, or wait for another thread's loading. */
#define LOADING_TIME (120 * SECOND)
/* A stream that has not moved for this long no longer takes up the others' room. */
#define STALLED_AFTER (20 * MILLISECOND)

/*
 * NVIDIA's driver blocks the caller once a stream has 1021 commands queued, or 56 host functions
 * and events that can be slept on, or 4 MiB of data. Each counts for so many places in the queue.
 */
enum {
    QUEUE_PLACES = 640,
    /* For commands that give no signal, while streams may wait. Nor do marks give one then. */
    QUIET_QUEUE_PLACES = 1000,
    PLACES_PER_SIGNAL = 14,
    BYTES_PER_PLACE = 4096,
};

struct meter;

struct lane *lane_create(void);

/* It is freed once its work is done. */
void lane_abandon(struct meter *meter, struct lane *lane);

/* A meter's state at one moment, as it bears on one lane. */
struct meter_snapshot {
    unsigned in_flight;   /* launches; but for stalled lanes', unless the gate is free */
    uint64_t launch_time; /* what one has been taking */
    bool has_company;     /* other lanes have launches in flight */
    bool is_stalled;      /* the lane has launches in flight, and does not move */
    bool is_blocked;      /* and they have not started */
    uint64_t front;       /* a number for the oldest batch that is running, or 0 */
    uint64_t front_for;   /* how long it has been that */
    bool has_launched, has_own_work;
    uint64_t own_time; /* what the worker's own work has taken since the tenant's last turn */
};

/* All of a GPU's contexts share its meter. The last to close it waits for the work in flight. From
 * any thread. */
CUresult meter_open(unsigned ordinal, CUcontext primary, struct meter **meter);
void meter_close(struct meter *meter);

const _Atomic uint8_t *meter_gate(const struct meter *meter);

/* The lane may be NULL. */
struct meter_snapshot meter_take_snapshot(struct meter *meter, const struct lane *lane);

/* Looks for finished work now. The thread may be waiting for a kernel that does not end. */
void meter_catch_up(struct meter *meter);

/* Says that a command is held up. meters_doorbell() is then readable when a mark is reached. */
void meter_wait(struct meter *meter, bool for_turn);
int meters_doorbell(void);

/* Around a look at all held commands. A GPU for which none has asked meanwhile is not waited for.
 */
void meters_begin_review(void);
void meters_end_review(void);

/* Begins a batch of at most room launches, unless the gate is closed and must be heeded. */
bool meter_begin_batch(struct meter *meter, unsigned room, bool heed_gate);

void meter_end_batch(struct meter *meter, struct marking marking);

/* Marks work that needs no turn, outside any batch. */
void meter_mark(struct meter *meter, struct marking marking);

/* Whether a batch that is submitted now could be kept from starting by more than earlier batches.
 */
bool meter_has_waits(const struct meter *meter);

/*
 * Notes that the open batch, if there is one, is one graph that waits for the guest. The second is
 * true until every such batch is done.
 */
void meter_note_batch(struct meter *meter, const struct running_flags *flags);
bool meters_have_noted_batch(void);

/* Before they are closed. */
void meter_forget_flags(struct meter *meter, const struct running_flags *flags);

/*
 * Around the worker's own work, on a thread that sees it end. It does not begin if the gate is
 * closed and must be heeded.
 */
bool meter_begin_own_work(struct meter *meter, bool heed_gate);
void meter_end_own_work(struct meter *meter);

/* Around a wait for a turn at such work. */
void meter_set_own_wait(struct meter *meter, bool is_waiting);

/* Around a stream's wait for the guest, on the thread that does the waiting. */
void meters_guest_wait_began(void);
void meters_guest_wait_ended(void);

/*
 * Sleeps until there is work in flight. Then adds the time since the last call, up to "longest", to
 * each GPU's oldest running batch, if the rules let it count. Returns the most that any has, for
 * each of its launches. One that is stuck in the driver counts after LOADING_TIME.
 */
uint64_t meters_time_launches(uint64_t longest);
