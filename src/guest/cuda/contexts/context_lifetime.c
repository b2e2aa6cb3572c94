#include "guest/cuda/contexts/context_lifetime.h"

#include "generated/remote.h"
#include "guest/core/capture.h"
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

CUresult context_open(struct context *context)
{
    if (context->opening)
        return CUDA_SUCCESS;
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

CUresult context_close(struct context *context)
{
    CUresult status = context_drain(context);
    if (status != CUDA_SUCCESS || !context->opening)
        return status;
    context_tell_watchers(context, BEFORE_CLOSE);
    status = remote_context_close(&(struct context_close_request){context->object.id});
    if (status != CUDA_SUCCESS)
        return status;
    context->opening = 0;
    context->cache_config = CU_FUNC_CACHE_PREFER_NONE;
    objects_destroy_all(context);
    context_tell_watchers(context, AFTER_CLOSE);
    return CUDA_SUCCESS;
}
