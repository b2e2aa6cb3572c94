#include "guest/cuda/pools/pool_allocation.h"

#include <stdlib.h>

#include "guest/core/capture.h"
#include "guest/core/claims.h"
#include "guest/core/holds.h"
#include "guest/core/order.h"
#include "guest/core/report.h"
#include "guest/cuda/contexts/device.h"
#include "guest/cuda/entry.h"
#include "guest/cuda/pools/pool.h"
#include "guest/cuda/pools/pool_frees.h"

/* For one allocation, while other threads may go on freeing. */
enum {
    MOST_WAITS = 1024
};

CUresult pool_find_stream(CUstream handle, struct stream **stream)
{
    CUresult status = stream_find_capturable(handle, stream);
    if (status != CUDA_SUCCESS)
        return status;
    if (!(*stream)->capture)
        return capture_check_unsafe_call();
    report_unsupported("stream-ordered allocation inside a graph");
    return CUDA_ERROR_NOT_SUPPORTED;
}

static bool is_within_cap(const struct pool *pool, uint64_t size)
{
    return !pool->cap || size <= pool->cap;
}

static CUresult grow(struct pool *pool, uint64_t growth, uint64_t size, struct piece **piece)
{
    CUresult status = pool_grow(pool, growth);
    *piece = shelf_find(&pool->idle, size, UINT64_MAX);
    return status;
}

/* Earlier work may be using a piece that was not idle, until the stream gets to where it now is. */
static struct piece *take(struct piece *piece, uint64_t size, const struct stream *stream)
{
    bool is_idle = piece->shelf == &piece->pool->idle;
    piece = piece_take(piece, size);
    piece->stream = stream->object.handle;
    piece->place = is_idle ? 0 : stream->submitted;
    return piece;
}

/*
 * A chunk goes back to the device only as a whole, and one small piece would keep all of it. So a
 * large chunk serves one allocation of at least half its size, unless the pool has a cap.
 */
static CUresult take_at_ease(struct pool *pool, struct stream *stream, uint64_t size,
                             struct piece **piece)
{
    struct fit fit = {size, pool->cap ? UINT64_MAX : max_u64(POOL_STEP, 2 * size)};
    *piece = frees_find(pool, stream, fit);
    uint64_t growth = pool->cap ? align_up(size, POOL_STEP) : size;
    if (!*piece && !is_within_cap(pool, pool_reserved(pool) + growth))
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (!*piece)
        calls_expect_refusal();
    CUresult status = *piece ? CUDA_SUCCESS : grow(pool, growth, size, piece);
    if (status == CUDA_SUCCESS)
        *piece = take(*piece, pool->cap || (*piece)->size <= POOL_STEP ? size : UINT64_MAX, stream);
    return status;
}

/* The cap counts no idle gaps, which NVIDIA's pools would fill by mapping their memory anew. */
static bool has_room(const struct pool *pool, uint64_t size)
{
    return is_within_cap(pool, pool_reserved(pool) - pool->idle.bytes + size);
}

/* Frees that are worth waiting for, and that the pool's policy lets the allocation depend on. */
static struct frees *find_helpful_frees(const struct pool *pool, const struct stream *stream,
                                        uint64_t size)
{
    if (!is_within_cap(pool, pool->held + size) ||
        pool->held + size > device_find(pool->device)->total_memory)
        return NULL;
    struct frees *frees = frees_of(pool, stream->object.handle);
    if (frees || !pool->attributes[CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES])
        return frees;
    return has_room(pool, size) ? pools_find_frees(pool->device) : frees_of(pool, NULL);
}

static CUresult take_when_short(struct pool *pool, struct stream *stream, uint64_t size,
                                struct piece **piece)
{
    CUresult status = CUDA_SUCCESS;
    *piece = frees_find_at_any_cost(pool, stream, size);
    if (!*piece && !has_room(pool, size))
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (!*piece && pool->cap) {
        pool_shrink_to(pool, 0);
        pools_finish_shrinking();
        calls_expect_refusal();
        status = grow(pool, size, size, piece);
    }
    if (!*piece) {
        pools_release_unused();
        *piece = shelf_find(&pool->idle, size, UINT64_MAX);
        if (!*piece && find_helpful_frees(pool, stream, size))
            calls_expect_refusal();
        status = *piece ? CUDA_SUCCESS : grow(pool, size, size, piece);
    }
    if (status == CUDA_SUCCESS)
        *piece = take(*piece, size, stream);
    return status;
}

static CUresult hand_out(struct piece *piece, uint64_t size, CUdeviceptr *address)
{
    struct pool *pool = piece->pool;
    /* On failure nothing says when the piece may be used, so it stays held. */
    pool->held += piece->size;
    CUresult status = memory_add_span((struct memory_span){
        .range = {.start = piece->address, .size = size}, .kind = SPAN_ALLOCATION, .piece = piece});
    if (status != CUDA_SUCCESS)
        return status;
    pool_count(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, (int64_t)size);
    *address = piece->address;
    return CUDA_SUCCESS;
}

/*
 * Pools grow for many threads at once, but one with a cap for only one. Memory counts as short only
 * once all growth has ended, since a chunk that is on its way may have room.
 */
static CUresult take_in_turn(struct pool *pool, struct stream *stream, uint64_t size,
                             struct piece **piece)
{
    static char growth;
    struct claim claim;
    claim_part(&claim, &growth, pool->cap ? (uintptr_t)pool : (uintptr_t)&claim, 1);
    CUresult status = take_at_ease(pool, stream, size, piece);
    claim_end(&claim);
    if (status != CUDA_ERROR_OUT_OF_MEMORY)
        return status;
    claim_whole(&claim, &growth);
    status = take_when_short(pool, stream, size, piece);
    claim_end(&claim);
    return status;
}

/* When memory has run out, it may name frees to wait for before another try. */
static CUresult try_to_allocate(CUdeviceptr *address, size_t size, CUmemoryPool handle,
                                CUstream stream_handle, struct frees **helpful)
{
    struct pool *pool = pool_find(handle);
    struct stream *stream;
    CUresult status =
        address && pool ? pool_find_stream(stream_handle, &stream) : CUDA_ERROR_INVALID_VALUE;
    if (status != CUDA_SUCCESS)
        return status;
    *address = 0;
    if (!size || size > session.window_size)
        return size ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;

    pool_note_activity(pool);
    uint64_t rounded = align_up(size, PIECE_ALIGNMENT);
    struct piece *piece;
    object_hold(&pool->object);
    object_hold(&stream->object);
    status = take_in_turn(pool, stream, rounded, &piece);
    object_let_go(&stream->object);
    object_let_go(&pool->object);
    if (status == CUDA_ERROR_OUT_OF_MEMORY)
        *helpful = find_helpful_frees(pool, stream, rounded);
    return status == CUDA_SUCCESS ? hand_out(piece, size, address) : status;
}

CUresult api_cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t size, CUmemoryPool handle,
                                     CUstream stream)
{
    for (int waits = 0;; waits++) {
        struct frees *helpful = NULL;
        CUresult status = try_to_allocate(address, size, handle, stream, &helpful);
        if (!helpful || waits == MOST_WAITS || (status = frees_await(helpful)) != CUDA_SUCCESS)
            return status;
    }
}

CUresult api_cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream handle)
{
    struct stream *stream;
    CUmemoryPool pool;
    CUresult status = stream_find(handle, &stream);
    if (status == CUDA_SUCCESS)
        status = api_cuDeviceGetMemPool(&pool, stream->object.context->ordinal);
    return status == CUDA_SUCCESS ? api_cuMemAllocFromPoolAsync(address, size, pool, handle)
                                  : status;
}

static bool awaits_last_owner(const struct piece *piece, const struct stream *stream)
{
    CUstreamCaptureStatus capture;
    return !order_is_settled(stream, piece->place) &&
           api_cuStreamIsCapturing(stream->object.handle, &capture) == CUDA_SUCCESS &&
           capture == CU_STREAM_CAPTURE_STATUS_NONE;
}

/* NVIDIA's pools go on counting the memory as used, and so does this. */
CUresult pool_free_now(struct memory_span *span)
{
    if (context_top() && !context_top()->opening)
        return CUDA_ERROR_CONTEXT_IS_DESTROYED;
    struct piece *piece = span->piece;
    struct pool *pool = piece->pool;
    struct stream *stream = object_find(piece->stream, HANDLE_STREAM);
    memory_remove_span(span);
    pool->held -= piece->size;
    pool_note_activity(pool);
    if (stream && awaits_last_owner(piece, stream))
        return frees_add(piece, stream);
    pool_take_back(piece);
    /* Programs forget that this free does not wait, so their kernels get until the next sync. */
    if (!stream || order_is_quiet(stream))
        pool_release_excess(pool);
    pools_finish_shrinking();
    return CUDA_SUCCESS;
}

CUresult pool_free_in_order(struct memory_span *span, struct stream *stream)
{
    struct pool *pool = span->piece->pool;
    uint64_t size = span->piece->size;
    pool_note_activity(pool);
    CUresult status = frees_add(span->piece, stream);
    if (status != CUDA_SUCCESS)
        return status;
    pool->held -= size;
    pool_count(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, -(int64_t)span->range.size);
    memory_remove_span(span);
    return CUDA_SUCCESS;
}

CUresult pool_free_plain_in_order(struct memory_span *span, struct stream *stream)
{
    struct piece *piece = malloc(sizeof *piece);
    if (!piece)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *piece = (struct piece){.address = span->range.start,
                            .size = align_up(span->range.size, PIECE_ALIGNMENT),
                            .pool = pool_for_plain_memory(),
                            .context = span->context};
    pool_note_activity(piece->pool);
    CUresult status = frees_add(piece, stream);
    if (status != CUDA_SUCCESS) {
        free(piece);
        return status;
    }
    pool_count(piece->pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, (int64_t)piece->size);
    memory_remove_span(span);
    return CUDA_SUCCESS;
}
