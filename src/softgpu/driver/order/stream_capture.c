/* The calls that begin and end a capture, and ask about one. */
#include <stdlib.h>

#include "softgpu/driver/core/log.h"
#include "softgpu/driver/order/capture.h"
#include "softgpu/driver/order/stream.h"

static CUresult begin(CUstream handle, CUstreamCaptureMode mode)
{
    struct stream *stream;
    CUresult result = stream_find(handle, &stream);
    if (result)
        return result;
    if (mode > CU_STREAM_CAPTURE_MODE_RELAXED)
        return CUDA_ERROR_INVALID_VALUE;
    if (stream == stream->context->legacy)
        return refuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the legacy stream cannot capture");
    if (stream->capture)
        return refuse(CUDA_ERROR_ILLEGAL_STATE, "the stream is capturing already");
    return capture_begin(stream, mode);
}

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode)
{
    driver_lock();
    return driver_unlock(begin(handle, mode));
}

static void mark(bool *marks, const struct node_set *set)
{
    for (uint32_t i = 0; i < set->count; i++)
        marks[set->nodes[i]] = true;
}

/* Every node leads to the origin's frontier exactly when each has a successor or is part of it. */
static CUresult check_joined(const struct capture *capture)
{
    const struct graph *graph = capture->graph;
    bool *followed = calloc(graph->count + 1, sizeof *followed);
    if (!followed)
        return CUDA_ERROR_OUT_OF_MEMORY;
    mark(followed, &capture->origin->frontier);
    for (uint32_t i = 0; i < graph->count; i++)
        mark(followed, &graph->nodes[i]->dependencies);
    bool joined = true;
    for (uint32_t i = 0; i < graph->count; i++)
        joined &= followed[i];
    free(followed);
    if (joined)
        return CUDA_SUCCESS;
    return refuse(CUDA_ERROR_STREAM_CAPTURE_UNJOINED,
                  "a stream forked from the capture was not joined back with an event");
}

static CUresult publish(const struct capture *capture, CUgraph *handle)
{
    if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
        !pthread_equal(capture->thread, pthread_self()))
        return refuse(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD,
                      "a capture must end on the thread that began it, unless its mode is relaxed");
    if (capture->invalid)
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    CUresult result = check_joined(capture);
    if (result || !handle)
        return result;
    capture->graph->references++;
    *handle = handle_open(&graph_kind, capture->origin->context, capture->graph);
    return *handle ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult end(CUstream handle, CUgraph *graph)
{
    struct stream *stream;
    CUresult result = stream_find(handle, &stream);
    if (result)
        return result;
    if (!stream->capture)
        return refuse(CUDA_ERROR_ILLEGAL_STATE, "the stream is not capturing");
    if (stream->capture->origin != stream)
        return capture_invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED,
                                  "a capture must end on the stream that began it");
    result = publish(stream->capture, graph);
    capture_leave(stream);
    return result;
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph *graph)
{
    if (graph)
        *graph = NULL;
    driver_lock();
    return driver_unlock(end(handle, graph));
}

static CUresult get_status(CUstream handle, CUstreamCaptureStatus *status)
{
    struct stream *stream;
    CUresult result = stream_find(handle, &stream);
    if (result)
        return result;
    if (!status)
        return CUDA_ERROR_INVALID_VALUE;
    if (stream == stream->context->legacy)
        FOR_EACH (struct capture, capture, &stream->context->captures)
            if (capture->blocking_members)
                return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;

    if (!stream->capture)
        *status = CU_STREAM_CAPTURE_STATUS_NONE;
    else if (stream->capture->invalid)
        *status = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
    else
        *status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus *status)
{
    driver_lock();
    return driver_unlock(get_status(handle, status));
}
