/* The calls that begin, end and ask about a stream's capture. */
#include "generated/remote.h"
#include "guest/core/capture.h"
#include "guest/core/holds.h"
#include "guest/cuda/entry.h"
#include "guest/cuda/graphs/graph.h"

/* NULL when out of memory. */
static struct object *graph_of(struct capture *capture)
{
    struct graph *made = capture->graph ? NULL : graph_create(capture->origin->object.context);
    if (made) {
        made->is_capturing = true;
        capture->graph = &made->object;
    }
    return capture->graph;
}

/* The worker's driver has not seen what spoiled a capture here, so its graph is thrown away. */
static CUresult end_capture(struct capture *capture, CUgraph *handle)
{
    const struct object *origin = &capture->origin->object;
    bool is_spoiled = capture->spoiled;
    uint64_t earlier_failures = capture->earlier_failures;
    struct object *graph = graph_of(capture);
    capture_free(capture);
    CUresult status = CUDA_ERROR_OUT_OF_MEMORY;
    if (graph) {
        struct ticket ticket;
        start_capture_end(&ticket, &(struct capture_end_request){origin->id, graph->id});
        status = call_finish_holding(&ticket, graph);
        ((struct graph *)graph)->is_capturing = false;
    }
    *handle = graph ? object_keep_if(graph, status) : NULL;
    /* The graph may lack a node that the worker refused. */
    if (!is_spoiled && calls_queued_failures() == earlier_failures)
        return *handle ? status : with_queued_failure(status);
    api_cuGraphDestroy(*handle);
    *handle = NULL;
    with_queued_failure(status);
    return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

static void abandon(struct capture *capture)
{
    CUgraph none;
    capture->spoiled = true;
    end_capture(capture, &none);
}

static void abandon_with_stream(struct stream *stream)
{
    if (stream->capture && stream->capture->origin == stream)
        abandon(stream->capture);
}

static void abandon_with_context(const struct context *context)
{
    for (struct capture *capture; (capture = capture_in(context));)
        abandon(capture);
}

static struct context_watcher watcher = {.at[BEFORE_CLOSE] = abandon_with_context};

CUresult api_cuStreamBeginCapture_v2(CUstream handle, CUstreamCaptureMode mode)
{
    struct stream *stream;
    CUresult status = (unsigned)mode > CU_STREAM_CAPTURE_MODE_RELAXED
                          ? CUDA_ERROR_INVALID_VALUE
                          : stream_find(handle, &stream);
    if (status != CUDA_SUCCESS)
        return status;
    if (stream_is_legacy(stream)) {
        status = capture_check_work(stream);
        return status == CUDA_SUCCESS ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : status;
    }
    if (stream->capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    struct capture *capture = capture_create(stream, mode);
    if (!capture)
        return CUDA_ERROR_OUT_OF_MEMORY;
    stream->before_destroy = abandon_with_stream;
    contexts_watch(&watcher);
    status = remote_capture_begin(&(struct capture_begin_request){stream->object.id});
    if (status != CUDA_SUCCESS)
        capture_free(capture);
    return status;
}

static CUresult end_capture_of(CUstream handle, CUgraph *graph)
{
    struct stream *stream;
    CUresult status = stream_find(handle, &stream);
    if (status == CUDA_SUCCESS && stream_is_legacy(stream))
        status = capture_check_work(stream);
    if (status != CUDA_SUCCESS)
        return status;
    struct capture *capture = stream->capture;
    if (!capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    if (capture->origin != stream)
        return capture_lose_work(stream, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
        !pthread_equal(capture->thread, pthread_self()))
        return CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
    return end_capture(capture, graph);
}

/* A program that gives no room for the graph only wants the capture to end. */
CUresult api_cuStreamEndCapture(CUstream handle, CUgraph *graph)
{
    CUgraph captured = NULL;
    CUresult status = end_capture_of(handle, &captured);
    if (graph)
        *graph = captured;
    else if (captured)
        api_cuGraphDestroy(captured);
    return status;
}

CUresult api_cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus *state)
{
    struct stream *stream;
    CUresult status = state ? stream_find(handle, &stream) : CUDA_ERROR_INVALID_VALUE;
    if (status != CUDA_SUCCESS)
        return status;
    if (stream_is_legacy(stream) && capture_blocks_legacy_stream(stream))
        return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    *state = !stream->capture           ? CU_STREAM_CAPTURE_STATUS_NONE
             : stream->capture->spoiled ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                        : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    return CUDA_SUCCESS;
}

CUresult api_cuStreamGetCaptureInfo_v3(CUstream handle, CUstreamCaptureStatus *state,
                                       cuuint64_t *id, CUgraph *graph, const CUgraphNode **nodes,
                                       const CUgraphEdgeData **edges, size_t *count)
{
    CUresult status = api_cuStreamIsCapturing(handle, state);
    if (status != CUDA_SUCCESS || *state != CU_STREAM_CAPTURE_STATUS_ACTIVE)
        return status;
    if (nodes || edges || count)
        return graph_refuse_reading_capture();
    struct stream *stream;
    status = stream_find(handle, &stream);
    if (status != CUDA_SUCCESS)
        return status;
    if (graph && !graph_of(stream->capture))
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (graph)
        *graph = stream->capture->graph->handle;
    if (id)
        *id = capture_id(stream);
    return CUDA_SUCCESS;
}

CUresult api_cuStreamGetCaptureInfo_v2(CUstream handle, CUstreamCaptureStatus *state,
                                       cuuint64_t *id, CUgraph *graph, const CUgraphNode **nodes,
                                       size_t *count)
{
    return api_cuStreamGetCaptureInfo_v3(handle, state, id, graph, nodes, NULL, count);
}

CUresult api_cuStreamGetCaptureInfo(CUstream handle, CUstreamCaptureStatus *state, cuuint64_t *id)
{
    return api_cuStreamGetCaptureInfo_v3(handle, state, id, NULL, NULL, NULL, NULL);
}

CUresult query_cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    if (!mode)
        return CUDA_ERROR_INVALID_VALUE;
    *mode = capture_exchange_thread_mode(*mode);
    return CUDA_SUCCESS;
}
