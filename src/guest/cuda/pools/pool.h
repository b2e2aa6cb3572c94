/*
 * Memory pools. They belong to their devices, so they and their memory outlive any context.
 * pool_allocation.c has the calls that allocate from them.
 */
#pragma once

#include "guest/core/context.h"

struct pool;

/* NULL for a bad handle, or one that the program has destroyed. */
struct pool *pool_find(CUmemoryPool handle);

/* Never allocated from. A plain allocation that is freed in stream order waits in it. */
struct pool *pool_for_plain_memory(void);

/* The pool may have memory to give back at the next sync. */
void pool_note_activity(struct pool *pool);

/* Shrinks the pool to its threshold. One that was destroyed may then be gone. */
void pool_release_excess(struct pool *pool);

/* The same for all, after a sync of this stream, or of more (NULL). May give up the lock. */
void pools_release_excess(const void *stream);

/* Gives back all that no work can still be using, when memory has run out. Gives up the lock. */
void pools_release_unused(void);

/* Just before each call that takes device memory. If true, its refusal is silent. */
bool pools_offer_memory(void);

/* After that call. If true, they have released what they could, and it is to be made again. */
bool pools_give_way(CUresult status, bool has_offered);

/* Some frees that would leave more memory once they are reached, or NULL. */
struct frees *pools_find_frees(CUdevice device);
