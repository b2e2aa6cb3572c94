/*
 * A captured graph lives in the worker. One that is built node by node lives here, and is captured
 * afresh whenever it is instantiated. A graph owns its nodes.
 */
#pragma once

#include "guest/core/context.h"
#include "guest/cuda/graphs/holdings.h"

struct graph {
    struct object object;
    bool is_built, has_fetched_nodes;
    bool is_capturing; /* the worker does not know it yet */
    struct list nodes;
    struct holdings holdings;
};

/* NULL when out of memory. A built one has no context. */
struct graph *graph_create(struct context *context);

CUresult graph_refuse_reading_capture(void);
