/* Serves cuMemAlloc and pools' chunks from the window. A context owns its allocations. */
#include <stdlib.h>

#include "generated/handlers.h"
#include "host/worker/accounting/overhead.h"
#include "host/worker/core/job.h"
#include "host/worker/core/release.h"
#include "host/worker/core/session.h"
#include "host/worker/cuda/memory/clearing.h"
#include "host/worker/cuda/memory/window.h"
#include "host/worker/driver/device.h"

/* As NVIDIA's driver aligns its own. */
enum {
    ALLOCATION_ALIGNMENT = 512
};

/* One mapping: a large allocation, a slab that small ones share, or a chunk of a pool. */
struct block {
    struct area area;
    struct context *context; /* NULL for a pool's, which the guest divides */
    struct range_map allocations;
    struct list link; /* in the context's open slabs, while it may have room */
    struct charge charge;
    bool is_slab;
};

struct creation {
    struct job job;
    struct block *block;
    struct range *allocation; /* its first, or NULL for a pool's */
};

static struct context_part part;

static struct list *open_slabs_of(const struct context *context)
{
    return context_state(context, &part);
}

static void unmap_block(void *released)
{
    struct block *block = released;
    cleared_memory_unmap(block->area.range.start, &block->charge);
}

static void free_block(void *released)
{
    struct block *block = released;
    window_remove(&block->area);
    free(block);
}

static bool is_quick_to_free(const struct block *block)
{
    return block->area.range.size <= LARGEST_QUICK_SIZE &&
           overhead_is_settled(block->charge.device);
}

static void destroy_block(struct block *block, bool is_quick)
{
    range_map_free_within(&block->allocations, 0, UINT64_MAX);
    list_remove(&block->link);
    block->area.kind = AREA_BUSY;
    if (is_quick) {
        unmap_block(block);
        free_block(block);
    } else {
        release_later(NULL, unmap_block, free_block, block);
    }
}

static bool place_in(struct block *block, struct range *allocation)
{
    return range_map_place(&block->allocations, allocation, block->area.range.start,
                           block->area.range.size, ALLOCATION_ALIGNMENT);
}

static void open_slab(struct block *block)
{
    if (block->is_slab && list_empty(&block->link))
        list_append(open_slabs_of(block->context), &block->link);
}

/* A slab that cannot serve a request closes until something in it is freed, so search is O(1). */
static bool place_in_slab(struct context *context, struct range *allocation)
{
    struct list *slabs = open_slabs_of(context);
    while (allocation->size <= context->granularity / 2 && !list_empty(slabs)) {
        struct block *slab = CONTAINER_OF(slabs->next, struct block, link);
        if (place_in(slab, allocation))
            return true;
        list_remove(&slab->link);
    }
    return false;
}

static CUresult run_creation(struct job *job)
{
    struct block *block = ((struct creation *)job)->block;
    const struct range *range = &block->area.range;
    struct new_memory memory = {.size = range->size, .charge = &block->charge};
    CUresult status = cleared_memory_create(&job->call, &memory);
    return status == CUDA_SUCCESS ? cleared_memory_map(&memory, range->start) : status;
}

static CUresult finish_creation(struct job *job, CUresult status)
{
    struct block *block = ((struct creation *)job)->block;
    struct range *allocation = ((struct creation *)job)->allocation;
    if (status != CUDA_SUCCESS) {
        free(allocation);
        free_block(block);
        return status;
    }
    block->area.kind = AREA_BLOCK;
    struct writer *reply = call_begin_reply(&job->call);
    if (allocation) {
        place_in(block, allocation);
        open_slab(block);
        encode_memory_allocate_reply(reply, &(struct memory_allocate_reply){allocation->start});
    } else {
        encode_pool_grow_reply(
            reply, &(struct pool_grow_reply){block->area.range.start, block->area.range.size});
    }
    return CUDA_SUCCESS;
}

/* Takes over the allocation. */
static CUresult create_block(struct call *call, CUdevice device, uint64_t granularity,
                             uint64_t size, struct range *allocation)
{
    static const struct job_kind kind = {.run = run_creation, .finish = finish_creation};
    struct creation *creation = malloc(sizeof *creation);
    struct block *block = malloc(sizeof *block);
    if (block)
        *block = (struct block){
            .area = {.range.size = align_up(size, granularity), .kind = AREA_BUSY},
            .context = call->context,
            .charge = {CHARGE_CREATED, device, 0},
            .is_slab = call->context && size <= granularity / 2,
        };
    if (!creation || !block || !window_place(&block->area, granularity, 0)) {
        free(creation);
        free(block);
        free(allocation);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    list_init(&block->link);
    creation->block = block;
    creation->allocation = allocation;
    session.has_had_context = true;
    return job_do(&creation->job, &kind, call,
                  cleared_memory_is_quick(call->context, block->area.range.size));
}

CUresult handle_memory_allocate(struct call *call, const struct memory_allocate_request *request,
                                struct memory_allocate_reply *reply)
{
    struct context *context = call->context;
    uint64_t size = align_up(request->size, ALLOCATION_ALIGNMENT);
    struct range *allocation = size ? calloc(1, sizeof *allocation) : NULL;
    if (!allocation)
        return CUDA_ERROR_OUT_OF_MEMORY;
    allocation->size = size;
    if (!place_in_slab(context, allocation))
        return create_block(call, context->device, context->granularity, size, allocation);
    reply->address = allocation->start;
    return CUDA_SUCCESS;
}

CUresult handle_memory_free(struct call *call, const struct memory_free_request *request)
{
    struct block *block = (struct block *)window_find(request->address, 1, AREA_BLOCK);
    struct range *allocation = block ? range_map_at(&block->allocations, request->address) : NULL;
    if (!allocation || block->context != call->context)
        return CUDA_ERROR_INVALID_VALUE;
    range_map_free_within(&block->allocations, allocation->start, 1);
    if (block->allocations.root)
        open_slab(block);
    else
        destroy_block(block, is_quick_to_free(block));
    return CUDA_SUCCESS;
}

CUresult handle_pool_grow(struct call *call, const struct pool_grow_request *request,
                          struct pool_grow_reply *reply)
{
    (void)reply;
    CUdevice device;
    uint64_t granularity;
    CUresult status = device_get(request->device, &device);
    if (status == CUDA_SUCCESS)
        status = device_granularity(device, &granularity);
    return status == CUDA_SUCCESS ? create_block(call, device, granularity, request->size, NULL)
                                  : status;
}

CUresult handle_pool_shrink(struct call *call, const struct pool_shrink_request *request)
{
    (void)call;
    struct block *block = (struct block *)window_find(request->address, 1, AREA_BLOCK);
    if (!block || block->context)
        return CUDA_ERROR_INVALID_VALUE;
    destroy_block(block, is_quick_to_free(block));
    return CUDA_SUCCESS;
}

static void init_slabs(void *state)
{
    list_init(state);
}

static void close_blocks(struct context *context)
{
    uint64_t address = 0;
    for (struct area *area; (area = window_next(address));) {
        address = area->range.start + area->range.size;
        if (area->kind == AREA_BLOCK && ((struct block *)area)->context == context)
            destroy_block((struct block *)area, false);
    }
}

CONTEXT_PART(part, .size = sizeof(struct list), .init = init_slabs, .stage = CLOSING_MEMORY,
             .close = close_blocks)
