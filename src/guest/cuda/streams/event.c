#include "guest/cuda/streams/event.h"

#include "generated/remote.h"
#include "guest/core/capture.h"
#include "guest/core/holds.h"
#include "guest/core/order.h"
#include "guest/core/report.h"
#include "guest/cuda/entry.h"
#include "guest/cuda/pools/pool.h"

struct event {
    struct object object;
    unsigned flags;

    /* Its latest record. */
    const void *stream; /* NULL if there has been none */
    uint64_t place;
    uint64_t capture;
    bool complete;
};

static bool is_complete(const struct event *event)
{
    if (!event->stream)
        return true;
    const struct stream *stream = object_find(event->stream, HANDLE_STREAM);
    return shortcut_is_on(SHORTCUT_LOCAL_ANSWERS) &&
           (event->complete || (stream && order_is_settled(stream, event->place)));
}

/* The event may have been destroyed or recorded again since the copy was taken. */
static void note_completion(const struct event *seen)
{
    struct stream *stream = object_find(seen->stream, HANDLE_STREAM);
    if (stream)
        order_settle(stream, seen->place);
    struct event *event = object_find(seen->object.handle, HANDLE_EVENT);
    if (event && event->place == seen->place)
        event->complete = true;
}

CUresult api_cuEventCreate(CUevent *handle, unsigned flags)
{
    struct context *context;
    CUresult status = context_current(&context);
    if (status != CUDA_SUCCESS)
        return status;
    if (!handle ||
        flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS))
        return CUDA_ERROR_INVALID_VALUE;
    if (flags & CU_EVENT_INTERPROCESS && !(flags & CU_EVENT_DISABLE_TIMING))
        return CUDA_ERROR_INVALID_VALUE;
    struct event *event = object_create(HANDLE_EVENT, sizeof *event, context);
    if (!event)
        return CUDA_ERROR_OUT_OF_MEMORY;
    event->flags = flags;
    /* Sharing one takes another call, which is not supported. */
    flags &= ~CU_EVENT_INTERPROCESS;
    status = remote_event_create(
        &(struct event_create_request){context->object.id, event->object.id, flags});
    *handle = object_keep_if(&event->object, status);
    return status;
}

CUresult api_cuEventDestroy_v2(CUevent handle)
{
    struct object *event = object_find(handle, HANDLE_EVENT);
    if (!event)
        return CUDA_ERROR_INVALID_HANDLE;
    CUresult status = remote_event_destroy(&(struct event_destroy_request){event->id});
    object_destroy(event);
    return status;
}

CUresult api_cuEventDestroy(CUevent handle)
{
    return api_cuEventDestroy_v2(handle);
}

CUresult api_cuEventRecord(CUevent handle, CUstream stream_handle)
{
    struct event *event = object_find(handle, HANDLE_EVENT);
    struct stream *stream;
    CUresult status =
        event ? order_submit(stream_handle, WORK_OBSERVABLE, &stream) : CUDA_ERROR_INVALID_HANDLE;
    if (status != CUDA_SUCCESS)
        return status;
    if (stream->object.context != event->object.context)
        return CUDA_ERROR_INVALID_HANDLE;
    if (stream->capture && event->flags & CU_EVENT_INTERPROCESS)
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    event->stream = stream->object.handle;
    event->place = stream->submitted;
    event->capture = capture_id(stream);
    event->complete = false;
    return remote_event_record(&(struct event_record_request){stream->object.id, event->object.id});
}

/* Records and waits call an event external with the same bit, which only a capture allows. */
static CUresult check_event_flags(unsigned flags, CUevent handle, CUstream stream_handle)
{
    if (flags != CU_EVENT_RECORD_EXTERNAL)
        return flags ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
    struct stream *stream;
    CUresult status = object_find(handle, HANDLE_EVENT)
                          ? stream_find_capturable(stream_handle, &stream)
                          : CUDA_ERROR_INVALID_HANDLE;
    if (status != CUDA_SUCCESS || !stream->capture)
        return status == CUDA_SUCCESS ? CUDA_ERROR_ILLEGAL_STATE : status;
    report_unsupported("an external event in a graph");
    return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult event_check_for_launch(CUevent handle, unsigned flags)
{
    const struct event *event = object_find(handle, HANDLE_EVENT);
    if (!event)
        return CUDA_ERROR_INVALID_HANDLE;
    if (flags)
        return flags == CU_EVENT_RECORD_EXTERNAL ? CUDA_ERROR_ILLEGAL_STATE
                                                 : CUDA_ERROR_INVALID_VALUE;
    return event->flags & CU_EVENT_DISABLE_TIMING ? CUDA_SUCCESS : CUDA_ERROR_NOT_SUPPORTED;
}

CUresult api_cuEventRecordWithFlags(CUevent handle, CUstream stream, unsigned flags)
{
    CUresult status = check_event_flags(flags, handle, stream);
    return status == CUDA_SUCCESS ? api_cuEventRecord(handle, stream) : status;
}

CUresult api_cuStreamWaitEvent(CUstream stream_handle, CUevent handle, unsigned flags)
{
    const struct event *event = object_find(handle, HANDLE_EVENT);
    struct stream *stream;
    CUresult status =
        event ? check_event_flags(flags, handle, stream_handle) : CUDA_ERROR_INVALID_HANDLE;
    if (status == CUDA_ERROR_ILLEGAL_STATE && event->capture &&
        capture_refuse_event(event->capture, false) == CUDA_ERROR_INVALID_VALUE)
        return CUDA_ERROR_INVALID_VALUE;
    if (status == CUDA_SUCCESS)
        status = stream_find_capturable(stream_handle, &stream);
    if (status == CUDA_SUCCESS && stream->capture && event->flags & CU_EVENT_INTERPROCESS)
        return capture_check_stream_wait(stream);
    if (status != CUDA_SUCCESS || !event->stream)
        return status;
    status = capture_join(stream, event->capture);
    /* Any work in the legacy stream, even a needless wait, orders the streams that block on it. */
    if (status != CUDA_SUCCESS ||
        (!event->capture && is_complete(event) && !stream_is_legacy(stream)))
        return status;
    status = order_submit(stream_handle, WORK_OBSERVABLE, &stream);
    if (status != CUDA_SUCCESS)
        return status;
    if (!stream->capture)
        order_note_wait(stream, (struct awaited){event->stream, event->place});
    return remote_stream_wait_event(
        &(struct stream_wait_event_request){stream->object.id, event->object.id});
}

static CUresult find_for_waiting(CUevent handle, struct event *copy)
{
    const struct event *event = object_find(handle, HANDLE_EVENT);
    if (!event)
        return CUDA_ERROR_INVALID_HANDLE;
    *copy = *event;
    return event->capture ? capture_refuse_event(event->capture, true) : CUDA_SUCCESS;
}

static CUresult ask_worker(const struct event *event, bool wait)
{
    CUresult status;
    if (wait) {
        struct ticket ticket;
        start_event_synchronize(&ticket, &(struct event_synchronize_request){event->object.id});
        status = call_finish_holding(&ticket, &event->object.context->object);
    } else {
        status = remote_event_query(&(struct event_query_request){event->object.id});
    }
    if (status == CUDA_SUCCESS)
        note_completion(event);
    return status;
}

static CUresult wait_or_query(CUevent handle, bool wait)
{
    struct event event;
    CUresult status = find_for_waiting(handle, &event);
    if (status == CUDA_SUCCESS)
        status = capture_check_unsafe_call();
    if (status != CUDA_SUCCESS)
        return status;
    if (!is_complete(&event))
        status = ask_worker(&event, wait);
    if (wait)
        pools_release_excess(event.stream);
    return with_queued_failure(status);
}

CUresult api_cuEventSynchronize(CUevent handle)
{
    return wait_or_query(handle, true);
}

CUresult api_cuEventQuery(CUevent handle)
{
    return wait_or_query(handle, false);
}

static CUresult check_timed(const struct event *event)
{
    if (!event || !event->stream)
        return CUDA_ERROR_INVALID_HANDLE;
    if (event->capture)
        return capture_refuse_event(event->capture, false);
    return event->flags & CU_EVENT_DISABLE_TIMING ? CUDA_ERROR_INVALID_HANDLE : CUDA_SUCCESS;
}

CUresult api_cuEventElapsedTime_v2(float *milliseconds, CUevent start_handle, CUevent end_handle)
{
    const struct event *start = object_find(start_handle, HANDLE_EVENT);
    const struct event *end = object_find(end_handle, HANDLE_EVENT);
    CUresult status = milliseconds ? check_timed(start) : CUDA_ERROR_INVALID_VALUE;
    if (status == CUDA_SUCCESS)
        status = check_timed(end);
    if (status != CUDA_SUCCESS)
        return status;
    struct event_elapsed_reply reply;
    status = remote_event_elapsed(&(struct event_elapsed_request){start->object.id, end->object.id},
                                  &reply);
    if (status == CUDA_SUCCESS)
        *milliseconds = reply.milliseconds;
    return status;
}

CUresult api_cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
{
    return api_cuEventElapsedTime_v2(milliseconds, start, end);
}
