/* Stream capture and its rules. The stream that began a capture owns it; others join by events. */
#pragma once

#include "softgpu/driver/order/queue.h"

struct capture {
    struct list link; /* in the context */
    uint64_t id;      /* never 0 */
    struct stream *origin;
    struct list members; /* the origin too */
    unsigned blocking_members;
    struct graph *graph;
    CUstreamCaptureMode mode;
    pthread_t thread;
    bool invalid;
};

/* NULL once that capture has ended. */
struct capture *capture_find(const struct context *context, uint64_t id);

/* The stream must not be capturing, and becomes the origin. */
CUresult capture_begin(struct stream *stream, CUstreamCaptureMode mode);

/* Takes over the caller's reference, on failure too. */
CUresult capture_add(struct stream *stream, struct command *command);

/* Makes the stream part of the capture, and its later work depend on these nodes. */
CUresult capture_join(struct stream *stream, struct capture *capture, const struct node_set *nodes);

/* Takes the stream out of its capture, if any. Without its origin, the whole capture ends. */
void capture_leave(struct stream *stream);

/* Logs the reason, and returns result. */
CUresult capture_invalidate(struct capture *capture, CUresult result, const char *reason);

/* Each of these fails, and invalidates the captures in its way, if there are any. */
CUresult capture_check_legacy_use(struct context *context);
CUresult capture_check_context_wait(struct context *context);
CUresult capture_check_unsafe_call(struct context *context);
