#include "guest/cuda/streams/stream_calls.h"

#include <stdlib.h>

#include "guest/core/capture.h"
#include "guest/core/order.h"
#include "guest/cuda/entry.h"
#include "guest/cuda/pools/pool.h"
#include "guest/cuda/streams/host_tasks.h"

CUresult api_cuStreamCreateWithPriority(CUstream *handle, unsigned flags, int priority)
{
    if (!handle || flags & ~CU_STREAM_NON_BLOCKING)
        return CUDA_ERROR_INVALID_VALUE;
    struct context *context;
    CUresult status = context_current(&context);
    if (status != CUDA_SUCCESS)
        return status;
    if (priority > context->least_priority)
        priority = context->least_priority;
    if (priority < context->greatest_priority)
        priority = context->greatest_priority;
    return stream_create(context, flags, priority, handle);
}

CUresult api_cuStreamCreate(CUstream *handle, unsigned flags)
{
    return api_cuStreamCreateWithPriority(handle, flags, 0);
}

CUresult api_cuStreamDestroy_v2(CUstream handle)
{
    return stream_destroy(handle);
}

CUresult api_cuStreamGetFlags(CUstream handle, unsigned *flags)
{
    struct stream *stream;
    CUresult status = flags ? stream_find_uncaptured(handle, &stream) : CUDA_ERROR_INVALID_VALUE;
    if (status == CUDA_SUCCESS)
        *flags = stream->flags;
    return status;
}

CUresult api_cuStreamGetPriority(CUstream handle, int *priority)
{
    struct stream *stream;
    CUresult status = priority ? stream_find_capturable(handle, &stream) : CUDA_ERROR_INVALID_VALUE;
    if (status == CUDA_SUCCESS)
        *priority = stream->priority;
    return status;
}

CUresult api_cuStreamGetCtx(CUstream handle, CUcontext *output)
{
    struct stream *stream;
    CUresult status = output ? stream_find_capturable(handle, &stream) : CUDA_ERROR_INVALID_VALUE;
    if (status == CUDA_SUCCESS)
        *output = stream->object.context->object.handle;
    return status;
}

CUresult api_cuStreamGetDevice(CUstream handle, CUdevice *output)
{
    struct stream *stream;
    CUresult status = output ? stream_find_uncaptured(handle, &stream) : CUDA_ERROR_INVALID_VALUE;
    if (status == CUDA_SUCCESS)
        *output = stream->object.context->ordinal;
    return status;
}

CUresult api_cuStreamGetId(CUstream handle, unsigned long long *output)
{
    struct stream *stream;
    CUresult status = output ? stream_find_uncaptured(handle, &stream) : CUDA_ERROR_INVALID_VALUE;
    if (status == CUDA_SUCCESS)
        *output = (uintptr_t)stream->object.handle;
    return status;
}

CUresult api_cuStreamGetCtx_v2(CUstream handle, CUcontext *context, CUgreenCtx *green)
{
    if (green)
        *green = NULL;
    CUcontext unwanted;
    return api_cuStreamGetCtx(handle, context || !green ? context : &unwanted);
}

CUresult api_cuStreamDestroy(CUstream handle)
{
    return api_cuStreamDestroy_v2(handle);
}

static CUresult find_for_waiting(CUstream handle, struct stream **stream)
{
    CUresult status = stream_find_uncaptured(handle, stream);
    return status == CUDA_SUCCESS ? capture_check_unsafe_call() : status;
}

static CUresult synchronize(struct stream *stream)
{
    const void *handle = stream->object.handle;
    CUresult status = order_synchronize(stream);
    pools_release_excess(handle);
    return status;
}

CUresult stream_wait(CUstream handle)
{
    struct stream *stream;
    CUresult status = stream_find_uncaptured(handle, &stream);
    return status == CUDA_SUCCESS ? synchronize(stream) : status;
}

CUresult api_cuStreamSynchronize(CUstream handle)
{
    struct stream *stream;
    CUresult status = find_for_waiting(handle, &stream);
    return status == CUDA_SUCCESS ? synchronize(stream) : status;
}

CUresult api_cuStreamQuery(CUstream handle)
{
    struct stream *stream;
    CUresult status = find_for_waiting(handle, &stream);
    return status == CUDA_SUCCESS ? order_query(stream) : status;
}

struct callback {
    CUstreamCallback function;
    CUstream stream;
    void *argument;
};

static void run_callback(void *argument)
{
    struct callback callback = *(struct callback *)argument;
    free(argument);
    callback.function(callback.stream, calls_fault(), callback.argument);
}

CUresult api_cuStreamAddCallback(CUstream handle, CUstreamCallback function, void *argument,
                                 unsigned flags)
{
    struct stream *stream;
    CUresult status =
        function && !flags ? stream_find_capturable(handle, &stream) : CUDA_ERROR_INVALID_VALUE;
    if (status != CUDA_SUCCESS)
        return status;
    if (stream->capture)
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    status = order_submit(handle, WORK_OBSERVABLE, &stream);
    struct callback *callback = status == CUDA_SUCCESS ? malloc(sizeof *callback) : NULL;
    if (!callback)
        return status == CUDA_SUCCESS ? CUDA_ERROR_OUT_OF_MEMORY : status;
    *callback = (struct callback){function, handle, argument};
    /* Never freed here: even if the queueing fails, a fault may still run it. */
    return task_queue(stream, (struct task){run_callback, callback, .runs_after_fault = true},
                      NULL);
}
