/* Allocating device memory, and freeing it. */
#include "generated/remote.h"
#include "guest/core/capture.h"
#include "guest/core/holds.h"
#include "guest/cuda/entry.h"
#include "guest/cuda/memory/device_mappings.h"
#include "guest/cuda/memory/memory.h"
#include "guest/cuda/pinned/pin_table.h"
#include "guest/cuda/pinned/pinned.h"
#include "guest/cuda/pools/pool.h"
#include "guest/cuda/pools/pool_allocation.h"
#include "guest/cuda/streams/stream_calls.h"

enum {
    PITCH_ALIGNMENT = 512
};

/* For a span that lacks only its start. */
static CUresult allocate(struct memory_span *span)
{
    uint32_t context = span->context->object.id;
    struct memory_allocate_request request = {context, span->range.size};
    struct memory_allocate_reply reply;
    bool has_offered = pools_offer_memory();
    CUresult status = remote_memory_allocate(&request, &reply);
    if (pools_give_way(status, has_offered))
        status = remote_memory_allocate(&request, &reply);
    if (status != CUDA_SUCCESS)
        return status;
    span->range.start = reply.address;
    device_addresses_await(reply.address, span->range.size);
    status = memory_add_span(*span);
    if (status != CUDA_SUCCESS)
        remote_memory_free(&(struct memory_free_request){context, reply.address});
    return status;
}

/* The worker would otherwise make a slab for each of those that find no room together. */
static CUresult allocate_small(struct memory_span *span)
{
    static char slabs;
    struct claim claim;
    claim_part(&claim, &slabs, (uintptr_t)span->context, 1);
    CUresult status = allocate(span);
    claim_end(&claim);
    return status;
}

CUresult api_cuMemAlloc_v2(CUdeviceptr *address, size_t size)
{
    struct memory_span span = {.range.size = size, .kind = SPAN_ALLOCATION};
    CUresult status = address && size ? context_current(&span.context) : CUDA_ERROR_INVALID_VALUE;
    if (status == CUDA_SUCCESS)
        status = capture_check_unsafe_call();
    if (status != CUDA_SUCCESS)
        return status;
    object_hold(&span.context->object);
    status = size < span.context->device->granularity ? allocate_small(&span) : allocate(&span);
    object_let_go(&span.context->object);
    if (status == CUDA_SUCCESS)
        *address = span.range.start;
    return status;
}

CUresult api_cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                                unsigned element_size)
{
    if (!pitch || (element_size != 4 && element_size != 8 && element_size != 16))
        return CUDA_ERROR_INVALID_VALUE;
    size_t size;
    *pitch = align_up(width, PITCH_ALIGNMENT);
    if (*pitch < width || __builtin_mul_overflow(*pitch, height, &size))
        return CUDA_ERROR_INVALID_VALUE;
    return api_cuMemAlloc_v2(address, size);
}

CUresult api_cuMemFree_v2(CUdeviceptr address)
{
    CUresult status = capture_check_unsafe_call();
    if (status != CUDA_SUCCESS || !address)
        return status;
    struct memory_span *span = memory_span_at(address, SPAN_ALLOCATION);
    if (!span)
        return pinned_free_managed(address);
    if (span->piece)
        return pool_free_now(span);
    /* Programs count on a free to wait for the work that uses the memory. */
    status = context_drain(span->context);
    if (status != CUDA_SUCCESS)
        return status;
    span = memory_span_at(address, SPAN_ALLOCATION);
    if (!span || span->piece)
        return CUDA_ERROR_INVALID_VALUE;
    struct memory_free_request request = {span->context->object.id, address};
    memory_remove_span(span);
    return remote_memory_free(&request);
}

CUresult api_cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes)
{
    struct context *context;
    struct memory_info_reply reply;
    CUresult status = context_current(&context);
    if (status != CUDA_SUCCESS)
        return status;
    struct ticket ticket;
    start_memory_info(&ticket, &(struct memory_info_request){context->object.id}, &reply);
    status = call_finish_holding(&ticket, &context->object);
    if (status == CUDA_SUCCESS && free_bytes)
        *free_bytes = reply.free;
    if (status == CUDA_SUCCESS && total_bytes)
        *total_bytes = reply.total;
    return status;
}

/* For memory that could not wait in the stream: the host's, and another context's. */
static CUresult free_after(CUdeviceptr address, CUstream handle, bool is_pinned)
{
    CUresult status = stream_wait(handle);
    if (status != CUDA_SUCCESS)
        return status;
    return is_pinned ? api_cuMemFreeHost((void *)address) : api_cuMemFree_v2(address);
}

CUresult api_cuMemFreeAsync(CUdeviceptr address, CUstream handle)
{
    if (!address)
        return CUDA_SUCCESS;
    struct memory_span *span = memory_span_at(address, SPAN_ALLOCATION);
    struct pointer_facts facts = {0};
    bool is_known = span || (pinned_describe(address, &facts) && facts.start == address);
    struct stream *stream;
    CUresult status = is_known ? pool_find_stream(handle, &stream) : CUDA_ERROR_INVALID_VALUE;
    if (status != CUDA_SUCCESS)
        return status;
    if (span && span->piece)
        return pool_free_in_order(span, stream);
    if (span && span->context == stream->object.context)
        return pool_free_plain_in_order(span, stream);
    return free_after(address, handle, !span && !facts.is_managed);
}
