/*
 * What a descriptor of the graph API holds. A node never changes once it is finalised, so other
 * descriptors share it and keep it alive, whatever becomes of the program's handle.
 */
#pragma once

#include <stdatomic.h>

#include "api/cudnn/graph_attributes.h"

#define NO_MEMORY CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED

/* Those of descriptors are nodes, of which it has a reference each. */
struct values {
    struct values *next;
    int name, type;
    bool is_answer;
    int64_t count, words[];
};

struct guest_plan {
    dnn_plan_t remote;
    atomic_bool was_accepted;
    struct dnn_plan_needs needs;
};

struct node {
    atomic_uint references;
    int kind;
    bool is_finalised;
    cudnnHandle_t handle;      /* its own, or else a part's */
    struct values *attributes; /* in the order in which they were set */
    struct guest_plan *plan;
};

/* NULL if memory has run out. */
struct node *node_new(int kind);

struct node *node_share(struct node *node);

/* Takes NULL too. */
void node_release(struct node *node);

/* Replaces an attribute that vgpu carries. False if memory has run out, or if there is no node. */
bool node_set(struct node *node, int name, int type, int64_t count, const int64_t *words);

/* NULL if it has not been set. */
const struct values *node_get(const struct node *node, int name);

/* NULL unless the program's handle is a live descriptor. */
struct node *node_of(cudnnBackendDescriptor_t descriptor);
