/* Streams. The legacy stream and each thread's own are objects like any other. */
#pragma once

#include "guest/core/context.h"

struct stream {
    struct object object;
    unsigned flags;
    int priority;
    struct capture *capture;
    struct list capture_link;
    void (*before_destroy)(struct stream *stream); /* may be NULL */

    /* Places in the order of submission; see order.h. */
    uint64_t submitted, observable, settled;
    struct list link; /* among its context's busy blocking streams */

    /* The records of the last few events that it has waited for, the latest first. */
    struct awaited {
        const void *stream;
        uint64_t place;
    } awaited[4];
};

CUresult stream_create(struct context *context, unsigned flags, int priority, CUstream *handle);
CUresult stream_destroy(CUstream handle);

/* Accepts the null, legacy and per-thread handles too. */
CUresult stream_find(CUstream handle, struct stream **stream);

static inline bool stream_is_legacy(const struct stream *stream)
{
    return stream == stream->object.context->legacy_stream;
}

/* Whether it is ordered against the legacy stream. */
static inline bool stream_is_blocking(const struct stream *stream)
{
    return !stream_is_legacy(stream) && !(stream->flags & CU_STREAM_NON_BLOCKING);
}
