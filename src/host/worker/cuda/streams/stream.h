/* Streams, and the ordering between them that stands in for the syncs that the guest skips. */
#pragma once

#include "host/worker/core/context.h"

struct stream {
    struct object object;
    CUstream driver; /* its own, or its stand-in */
    CUstream own, stand_in;
    struct list stand_in_link;
    int priority;
    struct list link; /* in the context's uncollected streams */
    bool is_blocking; /* ordered against the legacy stream, and not that stream itself */
    struct list proxy_link;
    uint64_t barriers_passed;
    struct staging *staging;         /* borrowed on first need */
    struct task_set *captured_tasks; /* of the capture that it has begun */

    /* gate.c */
    struct lane *lane;
    unsigned places_taken; /* by the command that is being served */
    uint64_t shut_out_at;

    /* backlog.c */
    struct list held, held_link;
    uint64_t held_size;
};

CUresult streams_open(struct context *context, uint32_t legacy_id);
void streams_close(struct context *context);

/* Every submission starts here: it orders the stream after the latest barrier. */
CUresult stream_for_work(uint32_t id, CUstream *driver);

bool stream_is_capturing(const struct stream *stream);

/* Makes the context's collector follow all work so far, but for streams under capture. */
CUresult streams_collect(struct context *context);

/*
 * A capture waits for nothing, but held commands must still reach the stream. So one that is about
 * to be captured gets another of the driver's for that, until streams_drop_stand_ins finds it over.
 */
void stream_stand_in(struct stream *stream);
void streams_drop_stand_ins(void);

/* Off while held commands are served. */
void streams_use_stand_ins(bool use);

/* Whether the driver has finished all of the current context's work, and captures none. */
bool streams_are_idle(const struct context *context);
