/* Stream capture, and the graphs that it makes, which count against the host memory quota. */
#pragma once

#include <pthread.h>

#include "host/worker/cuda/tasks/graph_tasks.h"

/* Past this charge, updating or destroying takes long enough to be done on another thread. */
#define LARGEST_QUICK_GRAPH (2048 * GRAPH_NODE_COST)

struct graph {
    struct object object;
    CUgraph driver;
    pthread_mutex_t lock; /* a driver's graph is for one thread at a time */
    struct task_set *tasks;
    struct charge charge;
    uint64_t holders; /* the handle table, jobs, executables and their updates */
};

struct graph *graph_keep(struct graph *graph);
void graph_release(struct graph *graph);
