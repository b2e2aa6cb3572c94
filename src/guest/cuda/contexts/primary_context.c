#include "guest/cuda/contexts/primary_context.h"

#include "guest/core/call.h"
#include "guest/cuda/connection.h"
#include "guest/cuda/contexts/context_lifetime.h"
#include "guest/cuda/contexts/device.h"
#include "guest/cuda/entry.h"
#include "guest/cuda/registered/registered.h"

static struct context *primaries[MOST_DEVICES];

static CUresult find_primary(CUdevice ordinal, struct context **context)
{
    if (!device_find(ordinal))
        return CUDA_ERROR_INVALID_DEVICE;
    CUresult status =
        primaries[ordinal] ? CUDA_SUCCESS : context_create(ordinal, &primaries[ordinal]);
    *context = primaries[ordinal];
    if (status != CUDA_SUCCESS)
        return status;
    (*context)->is_primary = true;
    (*context)->flags |= CU_CTX_MAP_HOST;
    return CUDA_SUCCESS;
}

CUresult primary_hold(CUdevice ordinal, struct context **context)
{
    CUresult status = find_primary(ordinal, context);
    if (status == CUDA_SUCCESS)
        status = context_open(*context);
    if (status == CUDA_SUCCESS)
        (*context)->held_by_runtime = true;
    return status;
}

CUresult api_cuDevicePrimaryCtxRetain(CUcontext *handle, CUdevice device)
{
    struct context *context;
    CUresult status = handle ? find_primary(device, &context) : CUDA_ERROR_INVALID_VALUE;
    if (status == CUDA_SUCCESS)
        status = context_open(context);
    if (status != CUDA_SUCCESS)
        return status;
    context->references++;
    *handle = context->object.handle;
    return CUDA_SUCCESS;
}

CUresult api_cuDevicePrimaryCtxRelease_v2(CUdevice device)
{
    struct context *context;
    CUresult status = find_primary(device, &context);
    if (status != CUDA_SUCCESS)
        return status;
    if (!context->references)
        return CUDA_ERROR_INVALID_CONTEXT;
    context->references--;
    return context_close_if_unused(context);
}

CUresult query_cuDevicePrimaryCtxReset_v2(CUdevice device)
{
    struct context *context;
    CUresult status = find_primary(device, &context);
    if (status != CUDA_SUCCESS)
        return status;
    context->primary_flags = 0;
    context_set_flags(context, 0);
    status = calls_fault() == CUDA_SUCCESS ? context_close(context) : calls_fault();
    if (!calls_leave_faulted_device())
        return status;
    pinned_unregister_all(NULL);
    return CUDA_SUCCESS;
}

static CUresult set_flags(CUdevice device, unsigned flags, bool may_be_active)
{
    struct context *context;
    CUresult status = find_primary(device, &context);
    if (status != CUDA_SUCCESS)
        return status;
    if (!context_flags_are_valid(flags) || flags & CU_CTX_MAP_HOST)
        return CUDA_ERROR_INVALID_VALUE;
    if (context->opening && !may_be_active)
        return CUDA_ERROR_PRIMARY_CONTEXT_ACTIVE;
    context->primary_flags = flags;
    context_set_flags(context, flags);
    return CUDA_SUCCESS;
}

CUresult query_cuDevicePrimaryCtxSetFlags_v2(CUdevice device, unsigned flags)
{
    return set_flags(device, flags, true);
}

CUresult query_cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active)
{
    struct context *context;
    CUresult status = flags && active ? find_primary(device, &context) : CUDA_ERROR_INVALID_VALUE;
    if (status != CUDA_SUCCESS)
        return status;
    *flags = context->primary_flags;
    *active = context->opening != 0;
    return CUDA_SUCCESS;
}

CUresult api_cuDevicePrimaryCtxRelease(CUdevice device)
{
    /* This form does not mind a release too many. */
    CUresult status = api_cuDevicePrimaryCtxRelease_v2(device);
    return status == CUDA_ERROR_INVALID_CONTEXT ? CUDA_SUCCESS : status;
}

CUresult query_cuDevicePrimaryCtxReset(CUdevice device)
{
    /* This form also releases the context once. */
    CUresult status = query_cuDevicePrimaryCtxReset_v2(device);
    if (status == CUDA_SUCCESS && primaries[device]->references)
        primaries[device]->references--;
    return status;
}

CUresult query_cuDevicePrimaryCtxSetFlags(CUdevice device, unsigned flags)
{
    return set_flags(device, flags, false);
}

CUresult primary_select_device(int ordinal)
{
    CUresult status = bare_cuInit(0);
    if (status == CUDA_SUCCESS)
        status = enter_query();
    if (status != CUDA_SUCCESS)
        return status;
    struct context *context;
    status = primary_hold(ordinal, &context);
    if (status == CUDA_SUCCESS)
        context_set_top(context);
    return leave(status);
}

CUresult primary_need_context(uint64_t *id)
{
    CUresult status = connection_open();
    if (status == CUDA_SUCCESS && context_top() && !context_top()->opening &&
        !context_top()->is_primary)
        return CUDA_ERROR_CONTEXT_IS_DESTROYED;
    if (status == CUDA_SUCCESS && !(context_top() && context_top()->opening))
        status = primary_select_device(context_top() ? context_top()->ordinal : 0);
    if (status == CUDA_SUCCESS)
        *id = context_top()->opening;
    return status;
}
