/*
 * A graph replays a captured copy, so its buffer holds all the bytes. A context owns the mirrors
 * that are given back, and lends them again until they can be freed (deferred_free.h). A
 * driver waits for all work before it frees pinned memory, so that is when the devices are idle.
 */
#pragma once

#include "host/worker/accounting/quota.h"
#include "host/worker/core/context.h"
#include "host/worker/cuda/tasks/transfer.h"

struct mirror {
    struct list link;
    struct transfer_buffer buffer;
    uint64_t capacity;
    struct charge charge;
};

CUresult mirror_take(struct call *call, const struct transfer *transfer, struct mirror **mirror);

/* Once no graph that uses it can run. */
void mirror_give_back(struct context *context, struct mirror *mirror);

bool mirrors_have_spare(const struct context *context);
void mirrors_free_spare(struct context *context);
