/*
 * A driver does not say which nodes a graph has reached, so one that may wait for the guest says so
 * itself. Its executable is made from a copy, in which each run of other nodes raises a flag in
 * pinned memory, and then lowers it. An executable's launches never overlap, so nor do its flags'.
 */
#pragma once

#include "host/worker/accounting/lane.h"
#include "host/worker/cuda/tasks/mirror.h"

struct graph_flags {
    CUgraph graph; /* the copy, or NULL if no node waits or none can be made */
    struct mirror *mirror;
    struct running_flags running;
};

CUresult graph_flags_open(struct graph_flags *flags, struct call *call, CUgraph original);

/* Once no launch of it can run. */
void graph_flags_close(struct graph_flags *flags, struct context *context);
