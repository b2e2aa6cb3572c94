#include "guest/cuda/pools/pool_memory.h"

#include <stdlib.h>

#include "generated/remote.h"
#include "guest/core/order.h"
#include "guest/core/session.h"
#include "guest/cuda/contexts/device.h"
#include "guest/cuda/memory/device_mappings.h"

/* Of all pools, so that a mistaken worker cannot make two pieces overlap. */
static struct range_map chunks;

/*
 * An upload that the program has synchronised may in truth still be on its way to a piece that was
 * freed outside stream order. These count such frees, and those whose uploads are known to be done.
 */
static uint64_t unordered_frees, safe_frees;
/* Chunks that have left their pools, and wait for that. The place of each is such a count. */
static struct list departing = {&departing, &departing};

void pool_init(struct pool *pool, CUdevice device)
{
    pool->device = device;
    pool->idle.lists_only_chunks = true;
    list_init(&pool->idle.pieces);
    list_init(&pool->frees);
    list_init(&pool->busy_link);
    for (int i = CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES;
         i < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD; i++)
        pool->attributes[i] = 1;
}

void pool_count(struct pool *pool, CUmemPool_attribute figure, int64_t change)
{
    uint64_t *current = &pool->attributes[figure], *high = current + 1;
    *current += change;
    *high = max_u64(*high, *current);
}

CUresult pool_grow(struct pool *pool, uint64_t size)
{
    struct piece *chunk = calloc(1, sizeof *chunk);
    struct range *extent = calloc(1, sizeof *extent);
    struct pool_grow_request request = {device_find(pool->device)->host_ordinal, size};
    struct pool_grow_reply reply;
    CUresult status =
        chunk && extent ? remote_pool_grow(&request, &reply) : CUDA_ERROR_OUT_OF_MEMORY;
    if (status == CUDA_SUCCESS)
        device_addresses_await(reply.address, reply.size);
    if (status == CUDA_SUCCESS &&
        (reply.size < size || (reply.address | reply.size) % PIECE_ALIGNMENT ||
         !range_within(reply.address, reply.size, session.window, session.window_size) ||
         range_map_overlap(&chunks, reply.address, reply.size)))
        status = CUDA_ERROR_UNKNOWN;
    if (status != CUDA_SUCCESS) {
        free(chunk);
        free(extent);
        return status;
    }
    *extent = (struct range){.start = reply.address, .size = reply.size};
    range_map_insert(&chunks, extent);
    *chunk = (struct piece){.address = reply.address, .size = reply.size, .pool = pool};
    shelf_put(&pool->idle, chunk);
    pool_count(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, (int64_t)reply.size);
    return CUDA_SUCCESS;
}

void pool_take_back(struct piece *piece)
{
    unordered_frees++;
    shelf_put(&piece->pool->idle, piece);
}

static void send_back(struct piece *chunk)
{
    if (chunk->context)
        remote_memory_free(
            &(struct memory_free_request){chunk->context->object.id, chunk->address});
    else
        remote_pool_shrink(&(struct pool_shrink_request){chunk->address});
    range_map_free_within(&chunks, chunk->address, 1);
    free(chunk);
}

static void give_back(struct piece *chunk)
{
    pool_count(chunk->pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, -(int64_t)chunk->size);
    chunk = piece_take(chunk, chunk->size);
    chunk->place = unordered_frees;
    list_append(&departing, &chunk->link);
}

void pools_finish_shrinking(void)
{
    while (!list_empty(&departing)) {
        if (CONTAINER_OF(departing.next, struct piece, link)->place <= safe_frees) {
            send_back(CONTAINER_OF(list_pop(&departing), struct piece, link));
            continue;
        }
        uint64_t earlier = unordered_frees;
        order_finish_elided();
        safe_frees = max_u64(safe_frees, earlier);
    }
}

void pool_shrink_to(struct pool *pool, uint64_t most)
{
    for (struct piece *chunk; pool_reserved(pool) > most && (chunk = shelf_first(&pool->idle));)
        give_back(chunk);
}

void pool_trim_to(struct pool *pool, uint64_t least)
{
    const struct list *idle = &pool->idle.pieces;
    for (struct list *link = idle->next, *next; link != idle; link = next) {
        next = link->next;
        struct piece *chunk = CONTAINER_OF(link, struct piece, link);
        if (pool_reserved(pool) - chunk->size >= least)
            give_back(chunk);
    }
}
