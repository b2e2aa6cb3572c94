/*
 * Stream-ordered allocation. A pool owns the blocks that were freed into it, and hands one out
 * again to the stream that freed it, or to any stream once that free has been reached.
 */
#pragma once

#include "guest/cuda/context.h"

/* After a sync: gives back the finished blocks that pools hold beyond their thresholds. */
void pools_release_excess(void);

/* A block from a pool, which may be gone, has been freed for good. */
void pool_note_release(const void *pool, uint64_t size, uint64_t spare);

void pools_forget_context(const struct context *context);
