/*
 * Decides whether a stream's next work may go to the driver now: it keeps to the tenant's turns,
 * and keeps the work in flight short. What it refuses waits in the backlog. Dispatcher only.
 */
#pragma once

#include "host/worker/accounting/meter.h"
#include "host/worker/core/call.h"
#include "host/worker/core/context.h"

/* What the gate knows of one stream, which owns it. */
struct gate_queue {
    struct context *context;
    struct meter *meter;
    const CUstream *driver; /* where its work goes at present */
    struct lane *lane;
    unsigned places_taken; /* by the command that is being served */
    uint64_t shut_out_at;
};

/* Counts a launch into the queue's batch, or returns STATUS_MUST_WAIT. */
CUresult gate_enter(struct gate_queue *queue);

/* The next launch begins another batch. */
void gate_fill_batch(void);

/*
 * Gives the launch that has just entered a batch of its own, as it may be very many, or hold up the
 * dispatcher. The watchdog then times the earlier ones as usual, and later ones ask for a turn.
 * Returns its meter, or NULL in a capture.
 */
struct meter *gate_isolate_launch(CUstream stream);

/* Takes places in the driver's queue, unless the driver might then block the dispatcher. */
bool gate_take_places(struct gate_queue *queue, unsigned places, bool has_held_commands);

/* After work that may wait for the guest, or for another GPU. */
void gate_note_wait(const struct gate_queue *queue);

/* Whether the worker's own work could begin now. From any thread. */
bool gate_admits_own(struct meter *meter);

/* meter_begin_own_work, once it could. It sleeps meanwhile, so it is for a job's thread. */
void gate_enter_own(struct meter *meter);

/* Marks the end of the launches so far. It comes before any other command, and before sleep. */
void gate_end_batch(void);

/* Ends it unless it has grown since the last call, so that a busy guest cannot keep it open. */
void gate_end_stale_batch(void);

/* A look at all the held commands. One is needed once it has asked for a turn, to stop asking. */
bool gate_needs_review(void);

/*
 * If a call cannot return until its held commands are in, stalled streams take them too. If it adds
 * to a stream that may be waiting for the guest, the driver alone says when that one is full.
 */
void gate_begin_review(bool is_pressed, const struct gate_queue *awaited);
void gate_end_review(void);

/* Readable when refused work may have room, when a job has finished, or after the time. */
int gate_doorbell(uint64_t within);

/* Silences it. */
void gate_answer_doorbell(void);
