/* The calls that make, choose, wait for and destroy contexts. */
#include "guest/core/capture.h"
#include "guest/cuda/contexts/context_lifetime.h"
#include "guest/cuda/entry.h"
#include "guest/cuda/pools/pool.h"

/* A primary context may be made current while it is not active, but no destroyed one may. */
static struct context *find_for_stack(CUcontext handle)
{
    struct context *context = object_find(handle, HANDLE_CONTEXT);
    return context && (context->is_primary || context->opening) ? context : NULL;
}

CUresult query_cuCtxSetCurrent(CUcontext handle)
{
    struct context *context = find_for_stack(handle);
    if (handle && !context)
        return CUDA_ERROR_INVALID_CONTEXT;
    context_set_top(context);
    return CUDA_SUCCESS;
}

CUresult query_cuCtxGetCurrent(CUcontext *handle)
{
    if (!handle)
        return CUDA_ERROR_INVALID_VALUE;
    *handle = context_top() ? context_top()->object.handle : NULL;
    return CUDA_SUCCESS;
}

CUresult query_cuCtxPushCurrent_v2(CUcontext handle)
{
    struct context *context = find_for_stack(handle);
    if (!context)
        return handle ? CUDA_ERROR_INVALID_CONTEXT : CUDA_ERROR_INVALID_VALUE;
    return context_push(context) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult query_cuCtxPopCurrent_v2(CUcontext *handle)
{
    if (!context_top())
        return CUDA_ERROR_INVALID_CONTEXT;
    if (handle)
        *handle = context_top()->object.handle;
    context_pop();
    return CUDA_SUCCESS;
}

CUresult query_cuCtxGetDevice(CUdevice *device)
{
    if (!device)
        return CUDA_ERROR_INVALID_VALUE;
    if (!context_top())
        return CUDA_ERROR_INVALID_CONTEXT;
    *device = context_top()->ordinal;
    return CUDA_SUCCESS;
}

CUresult query_cuCtxGetDevice_v2(CUdevice *device, CUcontext handle)
{
    struct context *context;
    CUresult status = device ? context_find(handle, &context) : CUDA_ERROR_INVALID_VALUE;
    if (status == CUDA_SUCCESS)
        *device = context->ordinal;
    return status;
}

CUresult api_cuCtxSynchronize_v2(CUcontext handle)
{
    struct context *context;
    CUresult status = context_find(handle, &context);
    if (status == CUDA_SUCCESS)
        status = capture_check_context_wait(context);
    if (status != CUDA_SUCCESS)
        return status;
    status = context_drain(context);
    pools_release_excess(NULL);
    return with_queued_failure(status);
}

CUresult api_cuCtxSynchronize(void)
{
    return api_cuCtxSynchronize_v2(NULL);
}

CUresult api_cuCtxCreate_v2(CUcontext *handle, unsigned flags, CUdevice device)
{
    if (!handle || !context_flags_are_valid(flags))
        return CUDA_ERROR_INVALID_VALUE;
    struct context *context;
    CUresult status = context_create(device, &context);
    if (status != CUDA_SUCCESS)
        return status;
    context->flags = flags;
    status = context_open(context);
    *handle = object_keep_if(&context->object, status);
    return status == CUDA_SUCCESS ? query_cuCtxPushCurrent_v2(*handle) : status;
}

CUresult api_cuCtxCreate_v3(CUcontext *handle, CUexecAffinityParam *affinities, int count,
                            unsigned flags, CUdevice device)
{
    return affinities && count > 0 ? CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY
                                   : api_cuCtxCreate_v2(handle, flags, device);
}

CUresult api_cuCtxCreate_v4(CUcontext *handle, CUctxCreateParams *parameters, unsigned flags,
                            CUdevice device)
{
    CUctxCreateParams given = parameters ? *parameters : (CUctxCreateParams){0};
    if (!given.execAffinityParams != !given.numExecAffinityParams ||
        (given.cigParams && !given.execAffinityParams && !given.cigParams->sharedData))
        return CUDA_ERROR_INVALID_VALUE;
    return given.cigParams ? CUDA_ERROR_NOT_SUPPORTED
                           : api_cuCtxCreate_v3(handle, given.execAffinityParams,
                                                given.numExecAffinityParams, flags, device);
}

CUresult api_cuCtxDestroy_v2(CUcontext handle)
{
    struct context *context;
    CUresult status = handle ? context_find(handle, &context) : CUDA_ERROR_INVALID_VALUE;
    if (status == CUDA_SUCCESS)
        status = context->is_primary ? CUDA_ERROR_INVALID_CONTEXT : context_close(context);
    if (status == CUDA_SUCCESS && context == context_top())
        context_pop();
    return status;
}

/* Programs that look names up with dlsym get these first forms. */
CUresult api_cuCtxCreate(CUcontext *handle, unsigned flags, CUdevice device)
{
    return api_cuCtxCreate_v2(handle, flags, device);
}

CUresult api_cuCtxDestroy(CUcontext handle)
{
    return api_cuCtxDestroy_v2(handle);
}

CUresult query_cuCtxPushCurrent(CUcontext handle)
{
    /* This form dates from when a context could be on only one stack, once. */
    const struct context *context = object_find(handle, HANDLE_CONTEXT);
    return context && context->frames ? CUDA_ERROR_INVALID_CONTEXT
                                      : query_cuCtxPushCurrent_v2(handle);
}

CUresult query_cuCtxPopCurrent(CUcontext *handle)
{
    /* This form leaves a primary context where it is, unless that has exactly one holder. */
    const struct context *context = context_top();
    bool stays = context && context->is_primary &&
                 (!context->opening || context->references + context->held_by_runtime != 1);
    return stays ? CUDA_SUCCESS : query_cuCtxPopCurrent_v2(handle);
}
