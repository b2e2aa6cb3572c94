/* Runs each stream's commands in order, on threads that the streams share. */
#pragma once

#include "softgpu/driver/order/command.h"
#include "softgpu/driver/order/graph.h"

struct stream {
    struct context *context;
    bool blocking; /* ordered against the legacy stream */
    bool closed;
    int priority; /* a hint about who goes first, which only captured nodes show */

    struct command *head, *tail;            /* head stays queued while it runs */
    struct list busy_link, unfollowed_link; /* in the context's lists */
    struct list ready_link;
    struct stream *next_parked;

    struct capture *capture;
    struct list capture_link;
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

/* The same in every context, so that memory can be freed. */
void queues_drain_everywhere(void);
