/* Streams as the API sees them: handles, the legacy stream's ordering, and capture or execution. */
#pragma once

#include "softgpu/driver/order/queue.h"

/* Finds a stream of the calling thread's context. NULL is the legacy stream. */
CUresult stream_find(CUstream handle, struct stream **stream);

/*
 * Captures the command, or queues it behind what the legacy stream's rules put first. Takes over
 * the caller's reference, on failure too. NULL stands for a failed allocation.
 */
CUresult stream_submit(struct stream *stream, struct command *command);

/* Makes the stream's later work wait for a command, which may be NULL. */
CUresult stream_follow(struct stream *stream, struct command *earlier);

/* A batch of memory operations, for a stream or a graph. */
CUresult stream_memory_command(struct device *device, const CUDA_BATCH_MEM_OP_NODE_PARAMS *given,
                               struct command **command);
