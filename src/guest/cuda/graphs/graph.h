/*
 * A captured graph lives in the worker. One that is built node by node lives here, and is captured
 * afresh whenever it is instantiated. A graph owns its nodes.
 */
#pragma once

#include "guest/core/context.h"

struct graph {
    struct object object;
    bool is_built, has_fetched_nodes;
    struct list nodes;
};

/* Gives a captured graph that does a built one's work. The caller destroys it. */
CUresult graph_capture_nodes(const struct graph *graph, CUgraph *captured);
