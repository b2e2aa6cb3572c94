#include "guest/cuda/contexts/context_lifetime.h"

#include "generated/remote.h"
#include "guest/core/capture.h"
#include "guest/core/claims.h"
#include "guest/core/holds.h"
#include "guest/cuda/contexts/device.h"

bool context_flags_are_valid(unsigned flags)
{
    unsigned waiting = flags & CU_CTX_SCHED_MASK;
    return !(flags & ~CU_CTX_FLAGS_MASK) && !(waiting & (waiting - 1));
}

CUresult context_set_flags(struct context *context, unsigned flags)
{
    bool starts_synchronizing = context->opening && flags & ~context->flags & CU_CTX_SYNC_MEMOPS;
    CUresult status = starts_synchronizing ? capture_check_context_wait(context) : CUDA_SUCCESS;
    if (status != CUDA_SUCCESS)
        flags &= ~CU_CTX_SYNC_MEMOPS;
    context->flags = (context->flags & CU_CTX_MAP_HOST) | (flags & ~CU_CTX_MAP_HOST);
    return status;
}

CUresult context_create(CUdevice ordinal, struct context **created)
{
    const struct device_info *device = device_find(ordinal);
    if (!device)
        return CUDA_ERROR_INVALID_DEVICE;
    struct context *context = object_create(HANDLE_CONTEXT, sizeof *context, NULL);
    if (!context)
        return CUDA_ERROR_OUT_OF_MEMORY;
    context->ordinal = ordinal;
    context->device = device;
    list_init(&context->blocking_streams);
    *created = context;
    return CUDA_SUCCESS;
}

static CUresult open_in_worker(struct context *context)
{
    struct stream *legacy = object_create(HANDLE_STREAM, sizeof *legacy, context);
    if (!legacy)
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct context_open_reply reply;
    CUresult status =
        remote_context_open(&(struct context_open_request){context->object.id, legacy->object.id,
                                                           context->device->host_ordinal},
                            &reply);
    if (!object_keep_if(&legacy->object, status))
        return status;
    context->least_priority = reply.least_priority;
    context->greatest_priority = reply.greatest_priority;
    context_mark_open(context, legacy);
    return CUDA_SUCCESS;
}

CUresult context_open(struct context *context)
{
    if (context->opening && !context->is_closing)
        return CUDA_SUCCESS;
    struct claim claim;
    claim_whole(&claim, context);
    CUresult status = context->opening ? CUDA_SUCCESS : open_in_worker(context);
    claim_end(&claim);
    return status;
}

/* Other threads find it closed from the start. Its objects' ids stay taken until the end. */
static CUresult close_in_worker(struct context *context)
{
    context->opening = 0;
    objects_withdraw_all(context);
    context_tell_watchers(context, BEFORE_CLOSE);
    /* Watchers give up the lock, and the worker closes no context that has a call in flight. */
    objects_withdraw_all(context);
    CUresult status = remote_context_close(&(struct context_close_request){context->object.id});
    context->cache_config = CU_FUNC_CACHE_PREFER_NONE;
    objects_destroy_all(context);
    context_tell_watchers(context, AFTER_CLOSE);
    return status;
}

static CUresult close_in_turn(struct context *context)
{
    context->is_closing = true;
    CUresult status = context_drain(context);
    if (status == CUDA_SUCCESS && context->opening)
        status = close_in_worker(context);
    context->is_closing = false;
    return status;
}

CUresult context_close(struct context *context)
{
    struct claim claim;
    claim_whole(&claim, context);
    CUresult status = close_in_turn(context);
    claim_end(&claim);
    return status;
}

static bool is_retained(const struct context *context)
{
    return context->references || context->held_by_runtime;
}

CUresult context_close_if_unused(struct context *context)
{
    if (is_retained(context))
        return CUDA_SUCCESS;
    struct claim claim;
    claim_whole(&claim, context);
    /* Threads that were waiting to retain it have gone first. */
    CUresult status = is_retained(context) ? CUDA_SUCCESS : close_in_turn(context);
    claim_end(&claim);
    return status;
}
