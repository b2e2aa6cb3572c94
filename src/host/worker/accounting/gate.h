/*
 * Decides whether a stream's next work may go to the driver now: it keeps to the tenant's turns,
 * and keeps the work in flight short. What it refuses waits in the backlog. Dispatcher only.
 */
#pragma once

#include "host/worker/cuda/streams/stream.h"

/* From a handler that has done nothing yet. Its command will be served again. */
#define STATUS_MUST_WAIT ((CUresult)1023)

/*
 * stream_for_work, for what occupies the GPU: kernels, graphs, libraries' work, fills and
 * device copies. It may return STATUS_MUST_WAIT.
 */
CUresult gate_enter(uint32_t stream, CUstream *driver);

/* gate_enter, for a launch that shares its batch with no other. */
CUresult gate_enter_alone(uint32_t stream, CUstream *driver);

/* Takes places in the stream's queue, unless the driver might then block the dispatcher. */
bool gate_take_places(struct stream *stream, unsigned places);

/* After work that may wait for the guest, or for another GPU. */
void gate_note_wait(const struct stream *stream);

/*
 * Begins a batch for the worker's own work, which meter_end_finished_batch ends. It may sleep, and
 * leave another context current.
 */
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
void gate_begin_review(bool is_pressed, const struct stream *awaited);
void gate_end_review(void);

/* Readable when refused work may have room, when a job has finished, or after the time. */
int gate_doorbell(uint64_t within);

/* Silences it. */
void gate_answer_doorbell(void);
