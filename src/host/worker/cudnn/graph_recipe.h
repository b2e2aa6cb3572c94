/* Builds the host library's descriptors from a guest's recipe, and checks every word of it. */
#pragma once

#include "api/cudnn/graph_attributes.h"
#include "host/worker/cudnn/graph_tensor.h"

struct built_descriptor {
    cudnnBackendDescriptor_t real;
    int64_t kind;
    struct graph_tensor tensor; /* if it is one */
};

/* The library's descriptors may point to one another, so they last as long as the last one. */
struct built {
    struct built_descriptor *each;
    size_t count;
};

enum {
    /* In place of the last descriptor's kind: any but heuristics and a plan, which cost most. */
    ANY_PLAIN_KIND = -1
};

/* The handle may be NULL if the recipe names none. Destroy the result whatever this returns. */
cudnnStatus_t recipe_build(struct built *built, cudnnHandle_t handle, const int64_t *recipe,
                           size_t length, int last_kind);

static inline const struct built_descriptor *built_last(const struct built *built)
{
    return &built->each[built->count - 1];
}

void built_destroy(struct built *built);

/* A newer library has more types of knob, and a guest may choose one that it has offered. */
void recipe_allow_knob(int64_t type);
