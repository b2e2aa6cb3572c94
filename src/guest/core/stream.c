#include "guest/core/stream.h"

#include <stdlib.h>

#include "generated/remote.h"
#include "guest/cancellation.h"
#include "guest/core/capture.h"
#include "guest/core/order.h"
#include "guest/cuda/entry.h"
#include "guest/cuda/pools/pool.h"
#include "guest/cuda/streams/host_tasks.h"

/* One for each context that the thread has used. They go stale when their contexts close. */
static _Thread_local CUstream own_streams[MOST_DEVICES];
static pthread_key_t thread_exit;

static void release_stream(struct object *object)
{
    capture_leave((struct stream *)object);
    order_forget((struct stream *)object);
}

static CUresult create_stream(struct context *context, unsigned flags, int priority,
                              CUstream *handle)
{
    struct stream *stream = object_create(HANDLE_STREAM, sizeof *stream, context);
    if (!stream)
        return CUDA_ERROR_OUT_OF_MEMORY;
    stream->object.release = release_stream;
    list_init(&stream->link);
    stream->flags = flags;
    stream->priority = priority;
    CUresult status = remote_stream_create(
        &(struct stream_create_request){context->object.id, stream->object.id, flags, priority});
    *handle = object_keep_if(&stream->object, status);
    return status;
}

static void destroy_own_streams(void *streams)
{
    /* The thread is ending, and may yet be cancelled. */
    cancellation_defer();
    if (enter_api() != CUDA_SUCCESS)
        return;
    for (size_t i = 0; i < MOST_DEVICES; i++)
        api_cuStreamDestroy_v2(((CUstream *)streams)[i]);
    leave(CUDA_SUCCESS);
}

static CUresult need_own_stream(struct context *context, CUstream *handle)
{
    CUstream *vacant = NULL;
    for (size_t i = 0; i < COUNT_OF(own_streams); i++) {
        const struct object *own = object_find(own_streams[i], HANDLE_STREAM);
        *handle = own_streams[i];
        if (own && own->context == context)
            return CUDA_SUCCESS;
        if (!own && !vacant)
            vacant = &own_streams[i];
    }
    if (!vacant)
        return CUDA_ERROR_OUT_OF_MEMORY;
    static bool has_key;
    has_key = has_key || pthread_key_create(&thread_exit, destroy_own_streams) == 0;
    if (has_key)
        pthread_setspecific(thread_exit, own_streams);
    CUresult status = create_stream(context, CU_STREAM_DEFAULT, 0, vacant);
    *handle = *vacant;
    return status;
}

CUresult stream_find(CUstream handle, struct stream **stream)
{
    if (!handle || handle == STREAM_LEGACY || handle == STREAM_PER_THREAD) {
        struct context *context;
        CUresult status = context_current(&context);
        if (status == CUDA_SUCCESS && handle == STREAM_PER_THREAD)
            status = need_own_stream(context, &handle);
        else if (status == CUDA_SUCCESS)
            handle = context->legacy_stream->object.handle;
        if (status != CUDA_SUCCESS)
            return status;
    }
    *stream = object_find(handle, HANDLE_STREAM);
    return *stream ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult stream_find_capturable(CUstream handle, struct stream **stream)
{
    CUresult status = stream_find(handle, stream);
    return status == CUDA_SUCCESS ? capture_check_work(*stream) : status;
}

CUresult stream_find_uncaptured(CUstream handle, struct stream **stream)
{
    CUresult status = stream_find(handle, stream);
    return status == CUDA_SUCCESS ? capture_check_stream_wait(*stream) : status;
}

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
    return create_stream(context, flags, priority, handle);
}

CUresult api_cuStreamCreate(CUstream *handle, unsigned flags)
{
    return api_cuStreamCreateWithPriority(handle, flags, 0);
}

CUresult api_cuStreamDestroy_v2(CUstream handle)
{
    struct stream *stream = object_find(handle, HANDLE_STREAM);
    if (!stream)
        return CUDA_ERROR_INVALID_HANDLE;
    captures_abandon(stream->object.context, stream);
    CUresult status = remote_stream_destroy(&(struct stream_destroy_request){stream->object.id});
    object_destroy(&stream->object);
    return status;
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
