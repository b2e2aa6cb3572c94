/* Streams, and the ordering between them that stands in for the syncs that the guest skips. */
#pragma once

#include "host/worker/context.h"

struct stream {
    struct object object;
    CUstream driver;
    struct list link; /* in the context's uncollected streams */
    bool is_blocking; /* ordered against the legacy stream, and not that stream itself */
    struct list proxy_link;
    uint64_t barriers_passed;
    struct staging *staging; /* borrowed on first need */
};

CUresult streams_open(struct context *context, uint32_t legacy_id);
void streams_close(struct context *context);

/* Every submission starts here: it orders the stream after the latest barrier. */
CUresult stream_for_work(uint32_t id, CUstream *driver);

bool stream_is_capturing(const struct stream *stream);

/* Makes the context's collector follow all work so far, but for streams under capture. */
CUresult streams_collect(struct context *context);
