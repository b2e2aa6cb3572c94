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
