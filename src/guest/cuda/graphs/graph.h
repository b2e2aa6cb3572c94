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
