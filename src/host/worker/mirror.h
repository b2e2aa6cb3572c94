/*
 * A graph replays a captured copy, so its dock holds all the bytes. A context owns the mirrors that
 * are given back, and lends them again until they can be freed (leftovers.h).
 */
#pragma once

#include "host/worker/context.h"
#include "host/worker/courier.h"

struct mirror {
    struct list link;
    struct dock dock;
    uint64_t capacity;
    struct charge charge;
};

CUresult mirror_take(struct call *call, const struct transfer *transfer, struct mirror **mirror);

/* Once no graph that stops there can run. */
void mirror_give_back(struct context *context, struct mirror *mirror);

void mirrors_free_spare(struct context *context);
