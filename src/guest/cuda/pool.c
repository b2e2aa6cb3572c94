#include "guest/cuda/pool.h"

#include <stdlib.h>

#include "generated/remote.h"
#include "guest/cuda/capture.h"
#include "guest/cuda/device.h"
#include "guest/cuda/entry.h"
#include "guest/cuda/memory.h"
#include "guest/cuda/order.h"
#include "guest/cuda/report.h"

struct pool {
    struct object object;
    CUdevice device;
    uint64_t used, idle;
    uint64_t attributes[CU_MEMPOOL_ATTR_USED_MEM_HIGH + 1];
};

struct block {
    struct list link;
    const void *pool;
    struct context *context;
    uint64_t address, size;
    const void *stream; /* which freed it, at this place */
    uint64_t place;
};

static struct list blocks = {&blocks, &blocks};
static CUmemoryPool defaults[MOST_DEVICES], chosen[MOST_DEVICES];

static void account(const void *handle, int64_t used, int64_t idle)
{
    struct pool *pool = object_find(handle, HANDLE_POOL);
    if (!pool)
        return;
    uint64_t *attributes = pool->attributes;
    attributes[CU_MEMPOOL_ATTR_USED_MEM_CURRENT] = pool->used += used;
    attributes[CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT] = pool->used + (pool->idle += idle);
    attributes[CU_MEMPOOL_ATTR_USED_MEM_HIGH] =
        max_u64(attributes[CU_MEMPOOL_ATTR_USED_MEM_HIGH], pool->used);
    attributes[CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH] =
        max_u64(attributes[CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH], pool->used + pool->idle);
}

void pool_note_release(const void *pool, uint64_t size, uint64_t spare)
{
    account(pool, -(int64_t)size, -(int64_t)spare);
}

static void drop(struct block *block)
{
    account(block->pool, 0, -(int64_t)block->size);
    list_remove(&block->link);
    free(block);
}

static bool is_reached(const struct block *block)
{
    const struct stream *stream = object_find(block->stream, HANDLE_STREAM);
    return block->place <= block->context->settled ||
           (stream && order_is_settled(stream, block->place));
}

/* From one pool down to the size to keep, or from all (NULL) down to that or their thresholds. */
static void release(const void *only, const uint64_t *keep)
{
    for (struct list *link = blocks.next, *next; link != &blocks; link = next) {
        struct block *block = (struct block *)link;
        next = link->next;
        const struct pool *pool = object_find(block->pool, HANDLE_POOL);
        bool excess =
            !pool || pool->used + pool->idle >
                         (keep ? *keep : pool->attributes[CU_MEMPOOL_ATTR_RELEASE_THRESHOLD]);
        if (!excess || (only && block->pool != only) || !is_reached(block))
            continue;
        remote_memory_free(
            &(struct memory_free_request){block->context->object.id, block->address});
        drop(block);
    }
}

void pools_release_excess(void)
{
    release(NULL, NULL);
}

void pools_forget_context(const struct context *context)
{
    for (struct list *link = blocks.next, *next; link != &blocks; link = next) {
        next = link->next;
        if (((struct block *)link)->context == context)
            drop((struct block *)link);
    }
}

static CUresult create(CUdevice device, CUmemoryPool *handle)
{
    struct pool *pool = object_create(HANDLE_POOL, sizeof *pool, NULL);
    if (!pool)
        return CUDA_ERROR_OUT_OF_MEMORY;
    pool->device = device;
    for (int i = CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES;
         i < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD; i++)
        pool->attributes[i] = 1;
    *handle = pool->object.handle;
    return CUDA_SUCCESS;
}

CUresult api_cuMemPoolCreate(CUmemoryPool *handle, const CUmemPoolProps *properties)
{
    CUresult status = capture_check_unsafe_call();
    if (status != CUDA_SUCCESS)
        return status;
    if (!handle || !properties || properties->allocType != CU_MEM_ALLOCATION_TYPE_PINNED ||
        !location_is_known(&properties->location))
        return CUDA_ERROR_INVALID_VALUE;
    if (properties->handleTypes || properties->maxSize ||
        properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE) {
        report_unsupported("a memory pool that is exportable, capped or on the host");
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    return device_find(properties->location.id) ? create(properties->location.id, handle)
                                                : CUDA_ERROR_INVALID_VALUE;
}

CUresult api_cuMemPoolDestroy(CUmemoryPool handle)
{
    CUresult status = capture_check_unsafe_call();
    if (status != CUDA_SUCCESS)
        return status;
    struct pool *pool = object_find(handle, HANDLE_POOL);
    if (!pool || handle == defaults[pool->device])
        return CUDA_ERROR_INVALID_VALUE;
    object_destroy(&pool->object);
    pools_release_excess();
    return CUDA_SUCCESS;
}

CUresult api_cuDeviceGetDefaultMemPool(CUmemoryPool *handle, CUdevice device)
{
    if (!handle || !device_find(device))
        return handle ? CUDA_ERROR_INVALID_DEVICE : CUDA_ERROR_INVALID_VALUE;
    CUresult status = defaults[device] ? CUDA_SUCCESS : create(device, &defaults[device]);
    *handle = defaults[device];
    return status;
}

CUresult api_cuDeviceGetMemPool(CUmemoryPool *handle, CUdevice device)
{
    CUresult status = device_find(device) ? api_cuDeviceGetDefaultMemPool(handle, device)
                                          : CUDA_ERROR_INVALID_VALUE;
    if (status == CUDA_SUCCESS && object_find(chosen[device], HANDLE_POOL))
        *handle = chosen[device];
    return status;
}

CUresult api_cuDeviceSetMemPool(CUdevice device, CUmemoryPool handle)
{
    CUresult status = capture_check_unsafe_call();
    if (status != CUDA_SUCCESS)
        return status;
    const struct pool *pool = object_find(handle, HANDLE_POOL);
    if (!pool || pool->device != device)
        return CUDA_ERROR_INVALID_VALUE;
    chosen[device] = handle;
    return CUDA_SUCCESS;
}

CUresult api_cuMemPoolTrimTo(CUmemoryPool handle, size_t keep)
{
    CUresult status = capture_check_unsafe_call();
    if (status != CUDA_SUCCESS)
        return status;
    if (!object_find(handle, HANDLE_POOL))
        return CUDA_ERROR_INVALID_VALUE;
    release(handle, &keep);
    return CUDA_SUCCESS;
}

/* The reuse policies are ints and the rest 64 bits. NULL for a bad pool, attribute or value. */
static uint64_t *find_attribute(CUmemoryPool handle, CUmemPool_attribute attribute,
                                const void *value, size_t *size)
{
    struct pool *pool = object_find(handle, HANDLE_POOL);
    *size = attribute < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD ? sizeof(int) : sizeof(uint64_t);
    bool valid = pool && value && attribute && (size_t)attribute < COUNT_OF(pool->attributes);
    return valid ? &pool->attributes[attribute] : NULL;
}

CUresult api_cuMemPoolGetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void *value)
{
    CUresult status = capture_check_unsafe_call();
    if (status != CUDA_SUCCESS)
        return status;
    size_t size;
    const uint64_t *held = find_attribute(handle, attribute, value, &size);
    if (!held)
        return CUDA_ERROR_INVALID_VALUE;
    memcpy(value, held, size);
    return CUDA_SUCCESS;
}

CUresult api_cuMemPoolSetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void *value)
{
    CUresult status = capture_check_unsafe_call();
    if (status != CUDA_SUCCESS)
        return status;
    size_t size;
    uint64_t *held = find_attribute(handle, attribute, value, &size);
    if (!held)
        return CUDA_ERROR_INVALID_VALUE;
    uint64_t wanted = 0;
    memcpy(&wanted, value, size);
    /* The high-water marks can only be reset, and the current figures not even that. */
    bool is_mark = attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH ||
                   attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH;
    if (attribute > CU_MEMPOOL_ATTR_RELEASE_THRESHOLD && (!is_mark || wanted))
        return CUDA_ERROR_INVALID_VALUE;
    *held = wanted;
    return CUDA_SUCCESS;
}

static CUresult find_stream(CUstream handle, struct stream **stream)
{
    CUresult status = stream_find_capturable(handle, stream);
    if (status != CUDA_SUCCESS)
        return status;
    if (!(*stream)->capture)
        return capture_check_unsafe_call();
    report_unsupported("stream-ordered allocation inside a graph");
    return CUDA_ERROR_NOT_SUPPORTED;
}

static struct block *find_reusable(const void *pool, const struct stream *stream, uint64_t size)
{
    for (struct list *link = blocks.previous; link != &blocks; link = link->previous) {
        struct block *block = (struct block *)link;
        if (block->pool == pool && block->context == stream->object.context &&
            block->size >= size && block->size / 2 <= size &&
            (block->stream == stream->object.handle || is_reached(block)))
            return block;
    }
    return NULL;
}

static CUresult allocate_anew(struct context *context, struct span *span)
{
    CUresult status = memory_allocate(span);
    if (status != CUDA_ERROR_OUT_OF_MEMORY || list_empty(&blocks))
        return status;
    status = context_drain(context);
    release(NULL, &(uint64_t){0});
    return status == CUDA_SUCCESS ? memory_allocate(span) : status;
}

CUresult api_cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t size, CUmemoryPool handle,
                                     CUstream stream_handle)
{
    const struct pool *pool = object_find(handle, HANDLE_POOL);
    struct stream *stream;
    CUresult status =
        address && pool ? find_stream(stream_handle, &stream) : CUDA_ERROR_INVALID_VALUE;
    if (status != CUDA_SUCCESS)
        return status;
    struct context *context = stream->object.context;
    if (pool->device != context->ordinal)
        return CUDA_ERROR_INVALID_VALUE;
    *address = 0;
    if (!size)
        return CUDA_SUCCESS;

    struct span span = {
        .range.size = size, .kind = SPAN_ALLOCATION, .context = context, .owner = handle};
    struct block *block = find_reusable(handle, stream, size);
    if (block) {
        span.range.start = block->address;
        span.spare = block->size - size;
        status = memory_add_span(span);
    } else {
        status = allocate_anew(context, &span);
    }
    if (status != CUDA_SUCCESS)
        return status;
    if (block)
        drop(block);
    account(handle, (int64_t)size, (int64_t)span.spare);
    *address = span.range.start;
    return CUDA_SUCCESS;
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

/* A block's places are those of its own context, so another's stream is simply waited for. */
static CUresult free_after(CUdeviceptr address, CUstream handle)
{
    CUresult status = stream_wait(handle);
    return status == CUDA_SUCCESS ? api_cuMemFree_v2(address) : status;
}

CUresult api_cuMemFreeAsync(CUdeviceptr address, CUstream handle)
{
    if (!address)
        return CUDA_SUCCESS;
    struct span *span = memory_span_at(address, SPAN_ALLOCATION);
    struct stream *stream;
    CUresult status = span ? find_stream(handle, &stream) : CUDA_ERROR_INVALID_VALUE;
    if (status == CUDA_SUCCESS && stream->object.context != span->context)
        return free_after(address, handle);
    /* Observable, so that a sync truly waits for whatever was still using the block. */
    if (status == CUDA_SUCCESS)
        status = order_submit(handle, WORK_OBSERVABLE, &stream);
    if (status != CUDA_SUCCESS)
        return status;
    struct block *block = malloc(sizeof *block);
    if (!block)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *block = (struct block){.pool = span->owner,
                            .context = span->context,
                            .address = address,
                            .size = span->range.size + span->spare,
                            .stream = stream->object.handle,
                            .place = stream->submitted};
    list_append(&blocks, &block->link);
    memory_remove_span(span);
    account(block->pool, 0, (int64_t)block->size);
    return remote_stream_mark(&(struct stream_mark_request){stream->object.id});
}
