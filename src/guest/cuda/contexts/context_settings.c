/* What a program can ask of its context, and set in it. */
#include "generated/remote.h"
#include "guest/core/capture.h"
#include "guest/core/holds.h"
#include "guest/cuda/contexts/context_lifetime.h"
#include "guest/cuda/entry.h"
#include "guest/cuda/pools/pool.h"

/* What cuCtxCreate_v2 and all later forms make. */
enum {
    CONTEXT_API_VERSION = 3020
};

static CUresult find_for(const void *output, CUcontext handle, struct context **context)
{
    return output ? context_find(handle, context) : CUDA_ERROR_INVALID_VALUE;
}

CUresult query_cuCtxGetApiVersion(CUcontext handle, unsigned *version)
{
    struct context *context;
    CUresult status = find_for(version, handle, &context);
    if (status == CUDA_SUCCESS)
        *version = CONTEXT_API_VERSION;
    return status;
}

CUresult query_cuCtxGetId(CUcontext handle, unsigned long long *id)
{
    struct context *context;
    CUresult status = find_for(id, handle, &context);
    if (status == CUDA_SUCCESS)
        *id = context->opening;
    return status;
}

CUresult query_cuCtxGetFlags(unsigned *flags)
{
    struct context *context;
    CUresult status = find_for(flags, NULL, &context);
    if (status == CUDA_SUCCESS)
        *flags = context->flags;
    return status;
}

CUresult query_cuCtxSetFlags(unsigned flags)
{
    struct context *context;
    CUresult status =
        context_flags_are_valid(flags) ? context_current(&context) : CUDA_ERROR_INVALID_VALUE;
    return status == CUDA_SUCCESS ? context_set_flags(context, flags) : status;
}

CUresult query_cuCtxGetCacheConfig(CUfunc_cache *config)
{
    struct context *context;
    CUresult status = find_for(config, NULL, &context);
    if (status == CUDA_SUCCESS)
        *config = context->cache_config;
    return status;
}

CUresult query_cuCtxSetCacheConfig(CUfunc_cache config)
{
    struct context *context;
    CUresult status = (unsigned)config > CU_FUNC_CACHE_PREFER_EQUAL ? CUDA_ERROR_INVALID_VALUE
                                                                    : context_current(&context);
    if (status == CUDA_SUCCESS)
        status = capture_check_unsafe_call();
    if (status == CUDA_SUCCESS)
        context->cache_config = config;
    return status;
}

CUresult api_cuCtxGetLimit(size_t *value, CUlimit limit)
{
    struct context *context;
    CUresult status = find_for(value, NULL, &context);
    if (status != CUDA_SUCCESS)
        return status;
    struct ticket ticket;
    struct context_limit_reply reply;
    start_context_limit(&ticket, &(struct context_limit_request){context->object.id, limit},
                        &reply);
    status = call_finish_holding(&ticket, &context->object);
    if (status == CUDA_SUCCESS)
        *value = reply.value;
    return status;
}

CUresult api_cuCtxSetLimit(CUlimit limit, size_t value)
{
    struct context *context;
    CUresult status = context_current(&context);
    if (status == CUDA_SUCCESS)
        status = capture_check_unsafe_call();
    /* The driver waits for the device, but knows nothing of work that the worker holds back. */
    if (status == CUDA_SUCCESS)
        status = context_drain(context);
    if (status == CUDA_SUCCESS)
        status = context_current(&context);
    if (status != CUDA_SUCCESS)
        return status;
    struct context_set_limit_request request = {context->object.id, limit, value};
    object_hold(&context->object);
    bool has_offered = pools_offer_memory();
    status = remote_context_set_limit(&request);
    if (pools_give_way(status, has_offered))
        status = remote_context_set_limit(&request);
    object_let_go(&context->object);
    return status;
}

CUresult query_cuCtxEnablePeerAccess(CUcontext peer, unsigned flags)
{
    struct context *context;
    CUresult status = context_current(&context);
    if (status == CUDA_SUCCESS)
        status = flags || !peer ? CUDA_ERROR_INVALID_VALUE : context_find(peer, &context);
    return status == CUDA_SUCCESS ? CUDA_ERROR_PEER_ACCESS_UNSUPPORTED : status;
}

CUresult query_cuCtxDisablePeerAccess(CUcontext peer)
{
    struct context *context;
    CUresult status = context_current(&context);
    if (status == CUDA_SUCCESS)
        status = peer ? context_find(peer, &context) : CUDA_ERROR_INVALID_VALUE;
    if (status == CUDA_SUCCESS)
        status = capture_check_unsafe_call();
    return status == CUDA_SUCCESS ? CUDA_ERROR_PEER_ACCESS_NOT_ENABLED : status;
}

CUresult query_cuCtxGetStreamPriorityRange(int *least, int *greatest)
{
    struct context *context;
    CUresult status = context_current(&context);
    if (status == CUDA_SUCCESS && least)
        *least = context->least_priority;
    if (status == CUDA_SUCCESS && greatest)
        *greatest = context->greatest_priority;
    return status;
}
