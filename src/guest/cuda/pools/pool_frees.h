/*
 * Frees that their streams may not have reached yet. Their pieces serve the same stream at once,
 * and others as the pool's policies allow. Nothing here looks at all streams unless it says so.
 */
#pragma once

#include "guest/core/stream.h"
#include "guest/cuda/pools/pool_memory.h"

/* Sizes that will do for an allocation. */
struct fit {
    uint64_t least, most;
};

/* Frees the piece in a stream that is not capturing. On failure the caller still has it. */
CUresult frees_add(struct piece *piece, struct stream *stream);

/* Makes idle what is known to be reached: in this stream, which may be NULL, and in some others. */
void frees_collect(struct pool *pool, const void *stream);

/* The same in every stream. Returns how many streams have some left. */
size_t frees_collect_all(struct pool *pool);

/* The same, and asks the worker how far they are. Gives up the lock, so the caller holds the pool.
 */
void frees_ask_of_all(struct pool *pool);

/* For a context that has finished all of its work. */
void frees_collect_context(struct pool *pool, const struct context *context);

/*
 * A piece that the stream's next work may use, or NULL. It is still on its shelf. The search may
 * give up the lock, so the caller holds the pool and the stream.
 */
struct piece *frees_find(struct pool *pool, struct stream *stream, struct fit fit);

/* The same when memory has run out. It looks everywhere, and may make the stream wait. */
struct piece *frees_find_at_any_cost(struct pool *pool, struct stream *stream, uint64_t size);

/* The frees of one stream into one pool. With a NULL stream, those of any. NULL if there are none.
 */
struct frees *frees_of(const struct pool *pool, const void *stream);

/* Waits for them without the lock, after which the pool may be gone. */
CUresult frees_await(struct frees *frees);
