/*
 * Follows this worker's work on one GPU, and tells vgpud what it wants there. An event marks the
 * end of each batch of launches, and a thread notes when it is reached.
 */
#pragma once

#include "base/clock.h"
#include "host/ledger.h"
#include "host/worker/backend.h"

/* A launch may first have to load code, as cuBLAS does, or wait for another thread's loading. */
#define LOADING_TIME (120 * SECOND)

struct meter;

/* A meter's state at one moment. */
struct reading {
    unsigned in_flight;   /* launches */
    uint64_t launch_time; /* what one has been taking */
    uint64_t stalled_for; /* since the oldest batch became the oldest; 0 if there is none */
};

/* All of a GPU's contexts share its meter. The last to close it waits for the work in flight. */
CUresult meter_open(unsigned ordinal, CUcontext primary, struct meter **meter);
void meter_close(struct meter *meter);

const _Atomic uint8_t *meter_gate(const struct meter *meter);
struct reading meter_read(struct meter *meter);

/* Says that the dispatcher is held up. meters_doorbell() is then readable when a batch ends. */
void meter_wait(struct meter *meter);
int meters_doorbell(void);

/* Begins a batch of at most room launches, unless the gate is closed and must be heeded. */
bool meter_begin_batch(struct meter *meter, unsigned room, bool heed_gate);
void meter_end_batch(struct meter *meter, CUstream stream, unsigned launches);

/* Notes the open batch, if there is one. The second is true until every noted batch is done. */
void meter_note_batch(struct meter *meter);
bool meters_have_noted_batch(void);

/*
 * Batches are followed oldest first. This forgets the finished ones behind one that is held up, and
 * returns the number of their launches. Dispatcher only.
 */
unsigned meter_skip_ahead(struct meter *meter);

/* Ends a batch whose work is known to be over. */
void meter_end_finished_batch(struct meter *meter);

/*
 * Sleeps until there is work in flight. Returns the longest time that any batch has been the
 * oldest, for each of its launches. One that is stuck in the driver counts after LOADING_TIME.
 */
uint64_t meters_longest_launch(void);
