/* What a pool holds: its chunks, and the pieces of them that any stream may have. */
#pragma once

#include "guest/core/context.h"
#include "guest/cuda/pools/pool_pieces.h"

/* NVIDIA's pools grow by this much, and round their caps up to it. */
#define POOL_STEP (32 * MIB)

/* It belongs to no context. Once destroyed, it lasts until the last of its memory is freed. */
struct pool {
    struct object object;
    struct list link;      /* among all pools */
    struct list busy_link; /* among those that a sync has to look at */
    CUdevice device;
    uint64_t cap; /* 0 for none */
    bool is_destroyed;
    uint64_t attributes[CU_MEMPOOL_ATTR_USED_MEM_HIGH + 1];

    uint64_t held; /* by the program, in pieces */
    struct shelf idle;

    /* pool_frees.c */
    struct list frees;
    struct range_map frees_by_stream;
};

static inline uint64_t pool_reserved(const struct pool *pool)
{
    return pool->attributes[CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT];
}

void pool_init(struct pool *pool, CUdevice device);

/* Changes one of the two current figures, and its high watermark. */
void pool_count(struct pool *pool, CUmemPool_attribute figure, int64_t change);

/* Adds an idle chunk of at least this size. Gives up the lock, so the caller holds the pool. */
CUresult pool_grow(struct pool *pool, uint64_t size);

/* For a free outside stream order, of a piece that the program has finished with. */
void pool_take_back(struct piece *piece);

/* Gives up idle chunks until no more than this is reserved, if it can. */
void pool_shrink_to(struct pool *pool, uint64_t most);

/* The same, but it leaves no less than this. */
void pool_trim_to(struct pool *pool, uint64_t least);

/* Must follow those two, and sends the chunks back to the worker. May give up the lock. */
void pools_finish_shrinking(void);
