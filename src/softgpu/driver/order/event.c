/* Events: each names the last mark recorded in a queue, or a set of nodes in a capture. */
#include <stdlib.h>

#include "softgpu/driver/core/log.h"
#include "softgpu/driver/order/capture.h"
#include "softgpu/driver/order/stream.h"

struct event {
    struct context *context;
    bool timed;
    struct command *mark;
    uint64_t capture_id; /* 0 unless it was last recorded in a capture */
    struct node_set nodes;
};

static void forget_record(struct event *event)
{
    command_release(event->mark);
    event->mark = NULL;
    event->capture_id = 0;
    node_set_clear(&event->nodes);
}

static void dispose_event(void *event)
{
    forget_record(event);
    free(event);
}

static const struct handle_kind event_kind = {.dispose = dispose_event};

static CUresult create(CUevent *handle, unsigned flags)
{
    struct context *context;
    CUresult result = context_current(&context);
    if (result)
        return result;
    if (flags == (flags | CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING))
        return refuse(CUDA_ERROR_NOT_SUPPORTED, "this device's events stay within one process");
    if (!handle || (flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)))
        return CUDA_ERROR_INVALID_VALUE;
    struct event *event = malloc(sizeof *event);
    if (!event)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *event = (struct event){.context = context, .timed = !(flags & CU_EVENT_DISABLE_TIMING)};
    *handle = handle_open(&event_kind, context, event);
    return *handle ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuEventCreate(CUevent *handle, unsigned flags)
{
    driver_lock();
    return driver_unlock(create(handle, flags));
}

CUresult cuEventDestroy(CUevent handle)
{
    return context_destroy_object(&event_kind, handle);
}

static CUresult record_in_capture(struct event *event, struct stream *stream)
{
    if (stream->capture->invalid)
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    forget_record(event);
    graph_drop_repeats(stream->capture->graph, &stream->frontier);
    if (!node_set_add(&event->nodes, stream->frontier.nodes, stream->frontier.count))
        return CUDA_ERROR_OUT_OF_MEMORY;
    event->capture_id = stream->capture->id;
    return CUDA_SUCCESS;
}

static CUresult record(struct event *event, struct stream *stream)
{
    if (stream->capture)
        return record_in_capture(event, stream);
    struct command *mark = command_create(COMMAND_MARK, sizeof *mark, NULL);
    CUresult result = stream_submit(stream, command_retain(mark));
    if (result) {
        command_release(mark);
        return result;
    }
    forget_record(event);
    event->mark = mark;
    return CUDA_SUCCESS;
}

static CUresult refuse_ended_capture(void)
{
    return refuse(CUDA_ERROR_INVALID_VALUE,
                  "the event was last recorded in a capture that has ended. Record it again");
}

static CUresult wait_in_stream(struct event *event, struct stream *stream)
{
    if (event->capture_id) {
        struct capture *capture = capture_find(event->context, event->capture_id);
        return capture ? capture_join(stream, capture, &event->nodes) : refuse_ended_capture();
    }
    if (!stream->capture)
        return stream_follow(stream, event->mark);
    if (!event->mark)
        return CUDA_SUCCESS;
    return capture_invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
                              "a capturing stream cannot wait for an event outside its capture");
}

CUresult cuEventRecord(CUevent event_handle, CUstream stream_handle)
{
    struct event *event;
    struct stream *stream;
    driver_lock();
    CUresult result = context_object(&event_kind, event_handle, (void **)&event);
    if (!result)
        result = stream_find(stream_handle, &stream);
    return driver_unlock(result ? result : record(event, stream));
}

/* The event may be another device's. */
static CUresult wait_for(CUevent event_handle, CUstream stream_handle)
{
    struct stream *stream;
    CUresult result = stream_find(stream_handle, &stream);
    if (result)
        return result;
    struct event *event = NULL;
    for (int i = 0; i < device_count && !event; i++)
        event = handle_find(&event_kind, context_of(&devices[i]), event_handle);
    if (!event)
        return CUDA_ERROR_INVALID_HANDLE;
    if (event->capture_id && event->context != stream->context)
        return refuse(CUDA_ERROR_NOT_SUPPORTED, "this device's captures stay in one context");
    return wait_in_stream(event, stream);
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    if (flags == CU_EVENT_WAIT_EXTERNAL)
        return refuse(CUDA_ERROR_NOT_SUPPORTED, "this device's graphs have no event nodes");
    driver_lock();
    return driver_unlock(flags ? CUDA_ERROR_INVALID_VALUE : wait_for(event, stream));
}

static CUresult find_to_observe(CUevent handle, struct event **event)
{
    CUresult result = context_object(&event_kind, handle, (void **)event);
    if (result || !(*event)->capture_id)
        return result;
    struct capture *capture = capture_find((*event)->context, (*event)->capture_id);
    if (!capture)
        return refuse_ended_capture();
    return capture_invalidate(capture, CUDA_ERROR_CAPTURED_EVENT,
                              "a captured event cannot be synchronised, queried or timed");
}

CUresult cuEventQuery(CUevent handle)
{
    struct event *event;
    driver_lock();
    CUresult result = find_to_observe(handle, &event);
    bool pending = !result && event->mark && !event->mark->done;
    return driver_unlock(pending ? CUDA_ERROR_NOT_READY : result);
}

CUresult cuEventSynchronize(CUevent handle)
{
    struct event *event;
    driver_lock();
    CUresult result = find_to_observe(handle, &event);
    return driver_unlock(
        context_flush_console(result ? result : command_wait(event->mark, event->context)));
}

static CUresult measure(float *milliseconds, CUevent start_handle, CUevent end_handle)
{
    struct event *start, *end;
    CUresult result = find_to_observe(start_handle, &start);
    if (!result)
        result = find_to_observe(end_handle, &end);
    if (result)
        return result;
    if (!milliseconds)
        return CUDA_ERROR_INVALID_VALUE;
    if (!start->mark || !end->mark || !start->timed || !end->timed)
        return CUDA_ERROR_INVALID_HANDLE;
    if (!start->mark->done || !end->mark->done)
        return CUDA_ERROR_NOT_READY;
    *milliseconds = (float)((double)(int64_t)(end->mark->done_ns - start->mark->done_ns) / 1e6);
    return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
{
    driver_lock();
    return driver_unlock(measure(milliseconds, start, end));
}

/* Drivers before 12.8 have only the name without a version, so that is the one to look up. */
#undef cuEventElapsedTime
__attribute__((visibility("default"), alias("cuEventElapsedTime_v2"))) CUresult
cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end);
