#include "host/worker/cuda/memory/memory.h"

#include <stdlib.h>

#include "generated/handlers.h"
#include "host/worker/accounting/overhead.h"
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

static CUresult back_with_memory(struct call *call, const struct range *range, CUdevice device)
{
    CUmemGenericAllocationHandle physical;
    CUresult status = create_cleared_memory(call, device, range->size, &physical);
    if (status != CUDA_SUCCESS)
        return status;
    status = device_map(device, physical, range->start, range->size);
    /* The mapping keeps the memory alive. */
    backend.cuMemRelease(physical);
    return status;
}

static CUresult create_block(struct call *call, CUdevice device, uint64_t granularity,
                             uint64_t size, struct block **created)
{
    struct block *block = malloc(sizeof *block);
    if (!block)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *block = (struct block){
        .area = {.range.size = align_up(size, granularity), .kind = AREA_BLOCK},
        .context = call->context,
        .charge = {CHARGE_CREATED, device, 0},
        .is_slab = call->context && size <= granularity / 2,
    };
    list_init(&block->link);
    CUresult status = CUDA_ERROR_OUT_OF_MEMORY;
    if (window_place(&block->area, granularity, 0)) {
        overhead_refresh(device);
        status = charge_set(call, &block->charge, block->area.range.size);
        if (status == CUDA_SUCCESS)
            status = back_with_memory(call, &block->area.range, device);
        if (status != CUDA_SUCCESS)
            window_remove(&block->area);
    }
    if (status != CUDA_SUCCESS) {
        charge_force(&block->charge, 0);
        free(block);
        return status;
    }
    *created = block;
    return CUDA_SUCCESS;
}

static CUresult destroy_block(struct block *block)
{
    CUresult status = backend.cuMemUnmap(block->area.range.start, block->area.range.size);
    /* A driver may refuse after a fault. The memory is then held, and charged, until we end. */
    if (status == CUDA_SUCCESS)
        charge_force(&block->charge, 0);
    range_map_free_within(&block->allocations, 0, UINT64_MAX);
    list_remove(&block->link);
    window_remove(&block->area);
    free(block);
    return status;
}

static bool place_in(struct block *block, struct range *allocation)
{
    return range_map_place(&block->allocations, allocation, block->area.range.start,
                           block->area.range.size, ALLOCATION_ALIGNMENT);
}

static void open_slab(struct block *block)
{
    if (block->is_slab && list_empty(&block->link))
        list_append(&block->context->open_slabs, &block->link);
}

/* A slab that cannot serve a request closes until something in it is freed, so search is O(1). */
static bool place_in_slab(struct context *context, struct range *allocation)
{
    while (allocation->size <= context->granularity / 2 && !list_empty(&context->open_slabs)) {
        struct block *slab = CONTAINER_OF(context->open_slabs.next, struct block, link);
        if (place_in(slab, allocation))
            return true;
        list_remove(&slab->link);
    }
    return false;
}

CUresult handle_memory_allocate(struct call *call, const struct memory_allocate_request *request,
                                struct memory_allocate_reply *reply)
{
    uint64_t size = align_up(request->size, ALLOCATION_ALIGNMENT);
    struct range *allocation = size ? calloc(1, sizeof *allocation) : NULL;
    if (!allocation)
        return CUDA_ERROR_OUT_OF_MEMORY;
    allocation->size = size;
    if (!place_in_slab(call->context, allocation)) {
        struct block *block;
        CUresult status =
            create_block(call, call->context->device, call->context->granularity, size, &block);
        if (status != CUDA_SUCCESS) {
            free(allocation);
            return status;
        }
        place_in(block, allocation);
        open_slab(block);
    }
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
    if (!block->allocations.root)
        return destroy_block(block);
    open_slab(block);
    return CUDA_SUCCESS;
}

CUresult handle_pool_grow(struct call *call, const struct pool_grow_request *request,
                          struct pool_grow_reply *reply)
{
    CUdevice device;
    uint64_t granularity;
    struct block *block;
    CUresult status = device_get(request->device, &device);
    if (status == CUDA_SUCCESS)
        status = device_granularity(device, &granularity);
    if (status == CUDA_SUCCESS)
        status = create_block(call, device, granularity, request->size, &block);
    if (status == CUDA_SUCCESS)
        *reply = (struct pool_grow_reply){block->area.range.start, block->area.range.size};
    return status;
}

CUresult handle_pool_shrink(struct call *call, const struct pool_shrink_request *request)
{
    (void)call;
    struct block *block = (struct block *)window_find(request->address, 1, AREA_BLOCK);
    return block && !block->context ? destroy_block(block) : CUDA_ERROR_INVALID_VALUE;
}

CUresult handle_memory_info(struct call *call, const struct memory_info_request *request,
                            struct memory_info_reply *reply)
{
    (void)request;
    struct memory_view view = {0};
    CUresult status = backend.cuMemGetInfo_v2(&view.free, &view.total);
    overhead_refresh(call->context->device);
    view = quota_view(call->context->device, view);
    *reply = (struct memory_info_reply){view.free, view.total};
    return status;
}

void memory_close(struct context *context)
{
    uint64_t address = 0;
    for (struct area *area; (area = window_next(address));) {
        address = area->range.start + area->range.size;
        if (area->kind == AREA_BLOCK && ((struct block *)area)->context == context)
            destroy_block((struct block *)area);
    }
}
