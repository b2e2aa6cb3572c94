/* Runs each stream's commands in order, on a thread that starts with the stream's first work. */
#pragma once

#include "softgpu/command.h"
#include "softgpu/graph.h"

struct stream {
    struct context *context;
    struct stream *next; /* in the context */
    bool blocking;       /* ordered against the legacy stream */

    struct command *head, *tail; /* head stays queued while it runs */
    unsigned bell;               /* for its thread */
    bool has_thread, closed;

    struct capture *capture;
    struct node_set frontier; /* what the next captured command depends on */
};

struct stream *queue_create(struct context *context, bool blocking);

/* The stream frees itself once its work is done. */
void queue_close(struct stream *stream);

/* As on a GPU, the queues are finite. An idle stream always has room. */
CUresult queue_wait_for_room(struct stream *stream);

/* Takes over the caller's reference, on failure too. NULL stands for a failed allocation. */
CUresult queue_push(struct stream *stream, struct command *command);

/* Waits for all work queued so far, or for a fault, which it returns. */
CUresult queues_wait(struct context *context);

/* Waits until all work queued so far has been run or, after a fault, discarded. */
void queues_drain(struct context *context);
