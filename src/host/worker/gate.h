/* Where the dispatcher waits for its tenant's turn, and keeps the work in flight short. */
#pragma once

#include "host/worker/stream.h"

/* stream_for_work, for what occupies the GPU: kernels, graphs, cuBLAS, fills and device copies. */
CUresult gate_enter(uint32_t stream, CUstream *driver);

/*
 * Begins a batch for the worker's own work, which meter_end_finished_batch ends. It may leave
 * another context current.
 */
void gate_enter_own(struct meter *meter);

/* Marks the end of the launches so far. It comes before any other command, and before sleep. */
void gate_end_batch(void);

/* Ends it unless it has grown since the last call, so that a busy guest cannot keep it open. */
void gate_end_stale_batch(void);

/* Brackets a host function, on its thread. The guest may not end it until later launches are in. */
void gate_host_function_began(void);
void gate_host_function_ended(void);
