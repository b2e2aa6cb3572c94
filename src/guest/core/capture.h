/*
 * The rules of stream capture, applied in the guest so that they cost no round trip and hold per
 * thread. A check that fails spoils the capture that it offends, as in CUDA.
 */
#pragma once

#include <pthread.h>

#include "guest/core/stream.h"

struct capture {
    struct list link;
    uint64_t id;
    struct stream *origin;
    struct list members; /* its streams, the origin included */
    CUstreamCaptureMode mode;
    pthread_t thread;
    bool spoiled;
    uint64_t earlier_failures;
    struct object *graph; /* once the program has asked for it */
};

/* NULL when out of memory. The worker is told of neither. */
struct capture *capture_create(struct stream *origin, CUstreamCaptureMode mode);
void capture_free(struct capture *capture);

/* Any that began in this context, or NULL. */
struct capture *capture_in(const struct context *context);

CUstreamCaptureMode capture_exchange_thread_mode(CUstreamCaptureMode mode);

/* Whether work in it would have to wait for a capture. This alone spoils none. */
bool capture_blocks_legacy_stream(const struct stream *legacy);

/* As stream_find, for a call that a capture can take, and for one that spoils it. */
CUresult stream_find_capturable(CUstream handle, struct stream **stream);
CUresult stream_find_uncaptured(CUstream handle, struct stream **stream);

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
