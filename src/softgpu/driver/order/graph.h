/*
 * Captured commands and their dependencies. A graph never changes once it has an executable, so
 * its handle, executable graphs and launches in flight all share it by counted references.
 */
#pragma once

#include "softgpu/driver/order/command.h"

/* Indexes of nodes, which may repeat. Owns its array; all zeros is the empty set. */
struct node_set {
    uint32_t *nodes;
    uint32_t count, capacity;
};

bool node_set_add(struct node_set *set, const uint32_t *nodes, uint32_t count);
void node_set_clear(struct node_set *set);

struct node {
    struct command *command;
    struct node_set dependencies; /* each once; all earlier in the graph, unless it is edited */
    struct graph *graph;
    uint32_t index;
    int priority;   /* of the stream that it was captured in */
    bool is_marked; /* only within graph_drop_repeats */
};

struct graph {
    struct node **nodes;
    uint32_t count, capacity;
    uint32_t *order; /* in which an edited one runs */
    bool calls_host, is_edited;
    unsigned references;
};

struct graph *graph_create(void);
struct graph *graph_retain(struct graph *graph);
void graph_release(void *graph);

/* Takes over the node's command and dependencies, unless out of memory. */
bool graph_append(struct graph *graph, struct node node);

/* Keeps the first of each of the graph's nodes in the set. */
void graph_drop_repeats(struct graph *graph, struct node_set *set);

/* Before it may run. It fails for a cycle. */
CUresult graph_settle_order(struct graph *graph);

extern const struct handle_kind graph_kind;
