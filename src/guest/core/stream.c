#include "guest/core/stream.h"

#include "generated/remote.h"
#include "guest/cancellation.h"
#include "guest/core/entry.h"
#include "guest/core/holds.h"

/* One for each context that the thread has used. They go stale when their contexts close. */
static _Thread_local CUstream own_streams[MOST_DEVICES];
static pthread_key_t thread_exit;

static void release_stream(struct object *object)
{
    struct stream *stream = (struct stream *)object;
    struct context *context = object->context;
    if (!list_empty(&stream->link) && stream->submitted > stream->settled)
        context->blocking_orphaned = max_u64(context->blocking_orphaned, stream->submitted);
    list_remove(&stream->link);
    list_remove(&stream->capture_link);
}

CUresult stream_create(struct context *context, unsigned flags, int priority, CUstream *handle)
{
    struct stream *stream = object_create(HANDLE_STREAM, sizeof *stream, context);
    if (!stream)
        return CUDA_ERROR_OUT_OF_MEMORY;
    stream->object.release = release_stream;
    list_init(&stream->link);
    list_init(&stream->capture_link);
    stream->flags = flags;
    stream->priority = priority;
    CUresult status = remote_stream_create(
        &(struct stream_create_request){context->object.id, stream->object.id, flags, priority});
    *handle = object_keep_if(&stream->object, status);
    return status;
}

CUresult stream_destroy(CUstream handle)
{
    struct stream *stream = object_find(handle, HANDLE_STREAM);
    if (!stream)
        return CUDA_ERROR_INVALID_HANDLE;
    struct object *context = &stream->object.context->object;
    object_hold(context);
    object_withdraw(&stream->object);
    if (stream->before_destroy)
        stream->before_destroy(stream);
    object_let_go(context);
    CUresult status = remote_stream_destroy(&(struct stream_destroy_request){stream->object.id});
    object_destroy(&stream->object);
    return status;
}

static void destroy_own_streams(void *streams)
{
    /* The thread is ending, and may yet be cancelled. */
    cancellation_defer();
    if (enter_api() != CUDA_SUCCESS)
        return;
    for (size_t i = 0; i < MOST_DEVICES; i++)
        stream_destroy(((CUstream *)streams)[i]);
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
    CUresult status = stream_create(context, CU_STREAM_DEFAULT, 0, vacant);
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
