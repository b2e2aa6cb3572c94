/*
 * Keeps the guest's captured tasks, and their mirrors, for as long as a graph can run them. Then it
 * tells the guest to forget them too.
 */
#pragma once

#include "base/range_map.h"
#include "host/worker/cuda/streams/stream.h"
#include "host/worker/cuda/tasks/mirror.h"

struct captured_task {
    struct range id;
    struct mirror *mirror; /* a copy's or a fill's */
    uint64_t holders;
    uint64_t captures; /* how often the guest has sent it */
};

/* The tasks of one capture. Its graph shares them with the executables that are made from it. */
struct task_set;

CUresult task_set_begin(struct stream *origin);

/* For a stream under capture. The guest names a task that it captures again by the same id. */
CUresult task_set_add(const struct stream *stream, uint32_t id, struct captured_task **task);

/* The caller releases it. NULL if it is empty, which the other functions allow. */
struct task_set *task_set_end(struct stream *origin);
void task_set_release(struct task_set *set);

/* An executable's hold on a set, or NULL for none. */
struct task_hold;

CUresult task_hold_create(struct call *call, struct task_set *set, CUgraph graph,
                          struct task_hold **hold);

/* What the executable is to be made from, in that graph's place (graph_flags.h). */
CUgraph task_hold_graph(const struct task_hold *hold, CUgraph graph);

/* In a batch of its own, if there is a hold. */
CUresult task_hold_launch(struct task_hold *hold, CUgraphExec executable, CUstream stream);

/* It lasts until its last launch has ended. */
void task_hold_retire(struct task_hold *hold);

/* Releases the retired holds whose launches have ended. False if some remain. */
bool task_holds_collect(struct context *context);
