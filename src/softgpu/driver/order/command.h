/*
 * One piece of device work. Each kind puts this header first in a struct of its own. Commands are
 * counted references, shared by the queue or graph that holds them and whoever waits for them.
 */
#pragma once

#include "softgpu/driver/core/context.h"

enum command_kind {
    COMMAND_MARK, /* does nothing: an event's record, or a wait for another stream */
    COMMAND_KERNEL,
    COMMAND_COPY,
    COMMAND_MEMSET,
    COMMAND_HOST,
    COMMAND_WORDS, /* stream memory operations */
    COMMAND_GRAPH,
};

struct command {
    enum command_kind kind;
    bool calls_host; /* or signals to it */

    /* Runs without the lock, on several threads at once if in a graph. Reports its own faults. */
    void (*run)(const struct command *command, struct context *context);
    void (*dispose)(struct command *command); /* optional: lets go of what it refers to */

    uint64_t shape[3]; /* what an update of an executable graph must not change */
    size_t size;
    unsigned references;

    /* Its place in a queue. */
    struct command *next;
    struct command *after; /* a reference to what must be done first, in any queue */
    struct stream *parked; /* the first of the streams whose next command comes after this one */
    uint64_t sequence;
    bool running, done;
    unsigned bell;    /* 0 until it is waited for */
    uint64_t done_ns; /* of a mark */
};

/* Sets up the header of size bytes, and leaves the rest. Returns NULL when out of memory. */
void *command_create(enum command_kind kind, size_t size,
                     void (*run)(const struct command *, struct context *));

/* Both accept NULL. */
struct command *command_retain(struct command *command);
void command_release(struct command *command);

/* Whether the device has anything to run for it. The null device only deals with the host. */
bool command_has_effect(const struct command *command);

/* Runs it without the lock, and counts the time as the device's. */
void command_run(const struct command *command, struct context *context);

void command_finish(struct command *command);

/* Waits until it is done or the context faults, and returns the fault. NULL counts as done. */
CUresult command_wait(struct command *command, struct context *context);

/* The same, but it may return sooner, and the command may then be gone. */
void command_await_news(struct command *command);
