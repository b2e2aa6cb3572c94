/*
 * The rules of stream capture, applied in the guest so that they cost no round trip and hold per
 * thread. A check that fails spoils the capture that it offends, as in CUDA.
 */
#pragma once

#include "guest/core/stream.h"

CUresult capture_check_work(struct stream *stream);
CUresult capture_check_stream_wait(struct stream *stream);
CUresult capture_check_context_wait(const struct context *context);

/* Passes on the failure of work that the stream's graph, if it has one, would now lack. */
CUresult capture_lose_work(struct stream *stream, CUresult status);

/* For calls that the global and thread-local modes forbid, such as allocation. */
CUresult capture_check_unsafe_call(void);

/* The capture that the stream is in, or 0. */
uint64_t capture_id(const struct stream *stream);

/* For reading an event that was recorded in a capture. A sync or a query spoils it. */
CUresult capture_refuse_event(uint64_t id, bool spoils);

/* For a wait on an event recorded in this capture (0 for none), which draws the stream into it. */
CUresult capture_join(struct stream *stream, uint64_t id);
void capture_leave(struct stream *stream);

/* Ends and discards the context's captures: that which this stream began, or all if it is NULL. */
void captures_abandon(const struct context *context, const struct stream *origin);
