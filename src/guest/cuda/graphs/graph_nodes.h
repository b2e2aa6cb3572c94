/*
 * The nodes of graphs. Those that a program adds run one after another, in an order that suits.
 * Those of a captured graph only describe what the worker holds.
 */
#pragma once

#include "guest/cuda/graphs/graph.h"

/* Gives a captured graph that does a built one's work. The caller destroys it. Gives up the lock.
 */
CUresult graph_capture_nodes(struct graph *graph, CUgraph *captured);
