/* Contexts. Their memory is never freed, so a pointer to one outlasts any wait. */
#pragma once

#include <stdatomic.h>

#include "base/list.h"
#include "guest/core/call.h"
#include "guest/core/handles.h"
#include "guest/extension.h"

struct context {
    struct object object;
    struct context *next;
    CUdevice ordinal;
    const struct device_info *device;
    _Atomic uint64_t opening; /* unique to each time that it is opened; 0 while it is closed */
    int least_priority, greatest_priority;
    struct stream *legacy_stream;

    unsigned flags;
    unsigned primary_flags; /* as they were asked for, which cuCtxSetFlags does not change */
    CUfunc_cache cache_config;

    bool is_closing;
    bool is_primary, held_by_runtime;
    unsigned references;
    atomic_uint frames; /* how many times it is on threads' stacks */

    /* Places in the order of submission; see order.h. */
    uint64_t submitted, settled;
    uint64_t blocking_submitted, blocking_observable, blocking_settled;
    struct list blocking_streams; /* all whose work may be unsettled */
    uint64_t blocking_orphaned;   /* the latest such work of one that was destroyed */
};

enum closing_step {
    BEFORE_CLOSE, /* its work is done, and the worker still has it */
    AFTER_CLOSE,
    CLOSING_STEPS
};

/* For a module that keeps something of a context's which is not in the table of handles. */
struct context_watcher {
    struct list link;
    void (*at[CLOSING_STEPS])(const struct context *context); /* may be NULL */
};

/* From then on, and once however often it is added. */
void contexts_watch(struct context_watcher *watcher);
void context_tell_watchers(const struct context *context, enum closing_step step);

/* Once the worker has opened it. */
void context_mark_open(struct context *context, struct stream *legacy);

/* This thread's context, open or not, or NULL. */
struct context *context_top(void);

/* Replaces the top of this thread's stack, or pops it if given NULL. */
void context_set_top(struct context *context);

/* False when out of memory. */
bool context_push(struct context *context);
void context_pop(void);

/* This thread's context, which must be open. */
CUresult context_current(struct context **context);

/* The same for a handle, where NULL means the current one. */
CUresult context_find(CUcontext handle, struct context **context);

/* Waits, without the lock, until all work so far is truly done. */
CUresult context_drain(struct context *context);

/* The same for every context, before memory that any of them may be using goes away. */
CUresult contexts_drain_all(void);
