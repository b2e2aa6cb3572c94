#include "softgpu/driver/order/stream.h"

#include "softgpu/driver/core/console.h"
#include "softgpu/driver/order/capture.h"

static void dispose_stream(void *stream)
{
    capture_leave(stream);
    queue_close(stream);
}

static const struct handle_kind stream_kind = {.dispose = dispose_stream};

enum {
    LEAST_PRIORITY = 0,
    GREATEST_PRIORITY = -5,
};

struct host_call {
    struct command command;
    CUhostFn function;
    void *data;
};

CUresult stream_find(CUstream handle, struct stream **stream)
{
    if (handle && handle != CU_STREAM_LEGACY)
        return context_object(&stream_kind, handle, (void **)stream);
    struct context *context;
    CUresult result = context_current(&context);
    if (!result)
        *stream = context->legacy;
    return result;
}

static struct command *create_wait(struct command *earlier)
{
    struct command *wait = command_create(COMMAND_MARK, sizeof *wait, NULL);
    if (wait)
        wait->after = command_retain(earlier);
    return wait;
}

static CUresult follow_tail(struct stream *stream, const struct stream *other)
{
    return other->tail ? queue_push(stream, create_wait(other->tail)) : CUDA_SUCCESS;
}

/* The legacy stream waits for every blocking stream, and each of them waits for it. */
static CUresult order_implicitly(struct stream *stream)
{
    struct context *context = stream->context;
    if (stream != context->legacy)
        return stream->blocking ? follow_tail(stream, context->legacy) : CUDA_SUCCESS;

    CUresult result = capture_check_legacy_use(context);
    while (!result && !list_empty(&context->unfollowed)) {
        struct list *link = context->unfollowed.next;
        result = follow_tail(stream, CONTAINER_OF(link, struct stream, unfollowed_link));
        if (!result)
            list_remove(link);
    }
    return result;
}

CUresult stream_submit(struct stream *stream, struct command *command)
{
    if (!command)
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (stream->capture)
        return capture_add(stream, command);
    CUresult result = queue_wait_for_room(stream);
    if (!result)
        result = order_implicitly(stream);
    if (!result)
        return queue_push(stream, command);
    command_release(command);
    return result;
}

CUresult stream_follow(struct stream *stream, struct command *earlier)
{
    return stream_submit(stream, create_wait(earlier));
}

static CUresult create(CUstream *handle, unsigned flags, int priority)
{
    struct context *context;
    CUresult result = context_current(&context);
    if (result)
        return result;
    if (!handle || (flags & ~CU_STREAM_NON_BLOCKING))
        return CUDA_ERROR_INVALID_VALUE;
    struct stream *stream = queue_create(context, !(flags & CU_STREAM_NON_BLOCKING));
    if (stream)
        stream->priority = priority;
    *handle = stream ? handle_open(&stream_kind, context, stream) : NULL;
    return *handle ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuStreamCreateWithPriority(CUstream *handle, unsigned flags, int priority)
{
    driver_lock();
    return driver_unlock(create(handle, flags, priority));
}

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest)
{
    struct context *context;
    driver_lock();
    CUresult result = driver_unlock(context_current(&context));
    if (!result && least)
        *least = LEAST_PRIORITY;
    if (!result && greatest)
        *greatest = GREATEST_PRIORITY;
    return result;
}

CUresult cuStreamDestroy(CUstream handle)
{
    return context_destroy_object(&stream_kind, handle);
}

static CUresult find_to_observe(CUstream handle, struct stream **stream)
{
    CUresult result = stream_find(handle, stream);
    if (result)
        return result;
    if ((*stream)->capture)
        return capture_invalidate((*stream)->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                                  "a capturing stream cannot be synchronised or queried");
    struct context *context = (*stream)->context;
    return *stream == context->legacy ? capture_check_legacy_use(context) : CUDA_SUCCESS;
}

static CUresult synchronize(CUstream handle)
{
    struct stream *stream;
    CUresult result = find_to_observe(handle, &stream);
    if (!result && stream == stream->context->legacy)
        result = order_implicitly(stream);
    return result ? result : command_wait(stream->tail, stream->context);
}

CUresult cuStreamSynchronize(CUstream handle)
{
    driver_lock();
    return driver_unlock(context_flush_console(synchronize(handle)));
}

static bool is_busy(const struct stream *stream)
{
    const struct context *context = stream->context;
    return stream->head || (stream == context->legacy && !list_empty(&context->unfollowed));
}

CUresult cuStreamQuery(CUstream handle)
{
    struct stream *stream;
    driver_lock();
    CUresult result = find_to_observe(handle, &stream);
    return driver_unlock(!result && is_busy(stream) ? CUDA_ERROR_NOT_READY : result);
}

/* NVIDIA's driver has one thread for all of a context's host functions. */
static void call_host(const struct command *command, struct context *context)
{
    const struct host_call *call = (const struct host_call *)command;
    pthread_mutex_lock(&context->calling_host);
    console_flush(context->device);
    if (!context->stopped)
        call->function(call->data);
    pthread_mutex_unlock(&context->calling_host);
}

static CUresult launch_host_function(CUstream handle, CUhostFn function, void *data)
{
    struct stream *stream;
    CUresult result = stream_find(handle, &stream);
    if (result)
        return result;
    if (!function)
        return CUDA_ERROR_INVALID_VALUE;
    struct host_call *call = command_create(COMMAND_HOST, sizeof *call, call_host);
    if (!call)
        return CUDA_ERROR_OUT_OF_MEMORY;
    call->function = function;
    call->data = data;
    return stream_submit(stream, &call->command);
}

CUresult cuLaunchHostFunc(CUstream handle, CUhostFn function, void *data)
{
    driver_lock();
    return driver_unlock(launch_host_function(handle, function, data));
}
