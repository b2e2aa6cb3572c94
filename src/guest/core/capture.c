#include "guest/core/capture.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "generated/remote.h"
#include "guest/core/report.h"
#include "guest/cuda/entry.h"
#include "guest/cuda/graphs/graph.h"

struct capture {
    struct list link;
    uint64_t id;
    struct stream *origin;
    struct buffer members; /* of struct stream *, the origin included */
    CUstreamCaptureMode mode;
    pthread_t thread;
    bool spoiled;
    uint64_t earlier_failures;
};

static struct list captures = {&captures, &captures};
static uint64_t last_id;
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

static struct capture *next_capture(const struct capture *capture)
{
    struct list *next = capture ? capture->link.next : captures.next;
    return next == &captures ? NULL : (struct capture *)next;
}

static struct stream **members(const struct capture *capture, size_t *count)
{
    *count = capture->members.size / sizeof(struct stream *);
    return (struct stream **)capture->members.data;
}

static CUresult spoil(struct capture *capture, CUresult status)
{
    capture->spoiled = true;
    return status;
}

/* Whether work in this legacy stream would have to wait for it. */
static bool blocks(const struct capture *capture, const struct stream *legacy)
{
    size_t count;
    struct stream **streams = members(capture, &count);
    for (size_t i = 0; i < count; i++)
        if (streams[i]->object.context == legacy->object.context && stream_is_blocking(streams[i]))
            return true;
    return false;
}

static bool is_blocked(const struct stream *legacy)
{
    for (struct capture *capture = NULL; (capture = next_capture(capture));)
        if (blocks(capture, legacy))
            return true;
    return false;
}

CUresult capture_check_work(struct stream *stream)
{
    if (stream->capture)
        return stream->capture->spoiled ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
    CUresult status = CUDA_SUCCESS;
    for (struct capture *capture = NULL; (capture = next_capture(capture));)
        if (stream_is_legacy(stream) && blocks(capture, stream))
            status = spoil(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    return status;
}

CUresult capture_lose_work(struct stream *stream, CUresult status)
{
    return stream->capture ? spoil(stream->capture, status) : status;
}

CUresult capture_check_stream_wait(struct stream *stream)
{
    if (stream->capture)
        return spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return capture_check_work(stream);
}

CUresult capture_check_context_wait(const struct context *context)
{
    CUresult status = CUDA_SUCCESS;
    for (struct capture *capture = NULL; (capture = next_capture(capture));)
        if (capture->origin->object.context == context)
            status = spoil(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return status;
}

static bool forbids_unsafe_calls(const struct capture *capture)
{
    if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return false;
    if (pthread_equal(capture->thread, pthread_self()))
        return capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    return capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
           thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

CUresult capture_check_unsafe_call(void)
{
    CUresult status = CUDA_SUCCESS;
    for (struct capture *capture = NULL; (capture = next_capture(capture));)
        if (forbids_unsafe_calls(capture))
            status = spoil(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return status;
}

uint64_t capture_id(const struct stream *stream)
{
    return stream->capture ? stream->capture->id : 0;
}

/* The events of one that is spoiled are of no more use than those of one that has ended. */
static struct capture *find_capture(uint64_t id)
{
    struct capture *capture = NULL;
    while ((capture = next_capture(capture)) && capture->id != id)
        continue;
    return capture && !capture->spoiled ? capture : NULL;
}

CUresult capture_refuse_event(uint64_t id, bool spoils)
{
    struct capture *capture = find_capture(id);
    if (!capture)
        return CUDA_ERROR_INVALID_VALUE;
    return spoils ? spoil(capture, CUDA_ERROR_CAPTURED_EVENT) : CUDA_ERROR_CAPTURED_EVENT;
}

static CUresult add_member(struct capture *capture, struct stream *stream)
{
    if (!buffer_append(&capture->members, &stream, sizeof stream))
        return spoil(capture, CUDA_ERROR_OUT_OF_MEMORY);
    stream->capture = capture;
    return CUDA_SUCCESS;
}

CUresult capture_join(struct stream *stream, uint64_t id)
{
    if (id == capture_id(stream))
        return CUDA_SUCCESS;
    struct capture *capture = find_capture(id);
    if (stream->capture && capture)
        return spoil(capture, spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_MERGE));
    if (stream->capture)
        return spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    if (!capture)
        return CUDA_ERROR_INVALID_VALUE;
    if (stream->object.context != capture->origin->object.context) {
        report_unsupported("a capture that spans contexts or devices");
        return spoil(capture, CUDA_ERROR_NOT_SUPPORTED);
    }
    return stream_is_legacy(stream) ? spoil(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)
                                    : add_member(capture, stream);
}

void capture_leave(struct stream *stream)
{
    if (!stream->capture)
        return;
    size_t count;
    struct stream **streams = members(stream->capture, &count);
    for (size_t i = 0; i < count; i++)
        if (streams[i] == stream)
            streams[i] = streams[count - 1];
    stream->capture->members.size -= sizeof stream;
    stream->capture = NULL;
}

static void free_capture(struct capture *capture)
{
    size_t count;
    struct stream **streams = members(capture, &count);
    for (size_t i = 0; i < count; i++)
        streams[i]->capture = NULL;
    list_remove(&capture->link);
    buffer_free(&capture->members);
    free(capture);
}

/* The worker's driver has not seen what spoiled a capture here, so its graph is thrown away. */
static CUresult end_capture(struct capture *capture, CUgraph *handle)
{
    const struct object *origin = &capture->origin->object;
    struct object *graph = object_create(HANDLE_GRAPH, sizeof(struct graph), origin->context);
    CUresult status = graph
                          ? remote_capture_end(&(struct capture_end_request){origin->id, graph->id})
                          : CUDA_ERROR_OUT_OF_MEMORY;
    *handle = graph ? object_keep_if(graph, status) : NULL;
    /* The graph may lack a node that the worker refused. */
    capture->spoiled |= calls_queued_failures() != capture->earlier_failures;
    if (capture->spoiled || !*handle)
        status = with_queued_failure(status);
    if (capture->spoiled) {
        api_cuGraphDestroy(*handle);
        *handle = NULL;
        status = CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    }
    free_capture(capture);
    return status;
}

void captures_abandon(const struct context *context, const struct stream *origin)
{
    for (struct capture *capture = next_capture(NULL), *next; capture; capture = next) {
        next = next_capture(capture);
        if (origin ? capture->origin != origin : capture->origin->object.context != context)
            continue;
        CUgraph none;
        capture->spoiled = true;
        end_capture(capture, &none);
    }
}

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
    struct capture *capture = malloc(sizeof *capture);
    if (!capture)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *capture =
        (struct capture){.id = ++last_id, .origin = stream, .mode = mode, .thread = pthread_self()};
    capture->earlier_failures = calls_queued_failures();
    list_append(&captures, &capture->link);
    status = add_member(capture, stream);
    if (status == CUDA_SUCCESS)
        status = remote_capture_begin(&(struct capture_begin_request){stream->object.id});
    if (status != CUDA_SUCCESS)
        free_capture(capture);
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
        return spoil(capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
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
    if (stream_is_legacy(stream) && is_blocked(stream))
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
    if (graph || nodes || edges || count) {
        report_unsupported("reading the nodes of a capture in progress");
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    struct stream *stream;
    status = stream_find(handle, &stream);
    if (status == CUDA_SUCCESS && id)
        *id = capture_id(stream);
    return status;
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
    CUstreamCaptureMode previous = thread_mode;
    thread_mode = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}
