#include "host/worker/stream.h"

#include <stdlib.h>

#include "generated/handlers.h"
#include "host/worker/console.h"
#include "host/worker/event.h"
#include "host/worker/graph.h"
#include "host/worker/staging.h"

/* Each barrier follows the one before it, so the latest stands for them all. */
static CUevent latest_barrier;
static uint64_t barrier_count;

bool stream_is_capturing(const struct stream *stream)
{
    /* The legacy stream answers with an error while a blocking stream captures. */
    CUstreamCaptureStatus capture;
    return stream->object.context->captures &&
           (backend.cuStreamIsCapturing(stream->driver, &capture) != CUDA_SUCCESS ||
            capture != CU_STREAM_CAPTURE_STATUS_NONE);
}

CUresult stream_for_work(uint32_t id, CUstream *driver)
{
    struct stream *stream = handle_get(id);
    *driver = stream->driver;
    if (stream->object.context->captures && graph_charge_work(stream, GRAPH_NODE_COST))
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (list_empty(&stream->link))
        list_append(&stream->object.context->uncollected, &stream->link);
    /* Captured work runs later, in the stream that launches its graph. */
    if (stream->barriers_passed == barrier_count || stream_is_capturing(stream))
        return CUDA_SUCCESS;
    stream->barriers_passed = barrier_count;
    return latest_barrier ? backend.cuStreamWaitEvent(stream->driver, latest_barrier, 0)
                          : CUDA_SUCCESS;
}

static CUresult collect(struct stream *stream)
{
    struct context *context = stream->object.context;
    if (list_empty(&stream->link))
        return CUDA_SUCCESS;
    list_remove(&stream->link);
    /* Its work from before the capture was collected when the capture reached it. */
    if (stream_is_capturing(stream))
        return CUDA_SUCCESS;
    CUresult status = backend.cuEventRecord(context->marker, stream->driver);
    return status == CUDA_SUCCESS
               ? backend.cuStreamWaitEvent(context->collector, context->marker, 0)
               : status;
}

CUresult streams_collect(struct context *context)
{
    CUresult status = CUDA_SUCCESS;
    while (status == CUDA_SUCCESS && !list_empty(&context->uncollected))
        status = collect(CONTAINER_OF(context->uncollected.next, struct stream, link));
    return status;
}

static void destroy_stream(struct object *object)
{
    struct stream *stream = (struct stream *)object;
    collect(stream);
    staging_give_back(stream);
    if (stream->driver != CU_STREAM_LEGACY)
        backend.cuStreamDestroy_v2(stream->driver);
    free(stream);
}

static CUresult bind_stream(struct context *context, uint32_t id, CUstream driver)
{
    struct stream *stream = calloc(1, sizeof *stream);
    if (!stream)
        return CUDA_ERROR_OUT_OF_MEMORY;
    stream->driver = driver;
    list_init(&stream->link);
    handle_bind(&stream->object, (struct object){HANDLE_STREAM, id, context, destroy_stream});
    return CUDA_SUCCESS;
}

CUresult streams_open(struct context *context, uint32_t legacy_id)
{
    CUresult status =
        backend.cuStreamCreateWithPriority(&context->collector, CU_STREAM_NON_BLOCKING, 0);
    if (status == CUDA_SUCCESS)
        status = backend.cuEventCreate(&context->marker, CU_EVENT_DISABLE_TIMING);
    if (status == CUDA_SUCCESS)
        status = backend.cuEventCreate(&context->barrier, CU_EVENT_DISABLE_TIMING);
    return status == CUDA_SUCCESS ? bind_stream(context, legacy_id, CU_STREAM_LEGACY) : status;
}

void streams_close(struct context *context)
{
    if (latest_barrier == context->barrier)
        latest_barrier = NULL;
    if (context->barrier)
        backend.cuEventDestroy_v2(context->barrier);
    if (context->marker)
        backend.cuEventDestroy_v2(context->marker);
    if (context->collector)
        backend.cuStreamDestroy_v2(context->collector);
}

CUresult handle_stream_create(struct call *call, const struct stream_create_request *request)
{
    CUstream driver;
    CUresult status =
        backend.cuStreamCreateWithPriority(&driver, request->flags, request->priority);
    if (status != CUDA_SUCCESS)
        return status;
    status = bind_stream(call->context, request->stream, driver);
    if (status != CUDA_SUCCESS)
        backend.cuStreamDestroy_v2(driver);
    return status;
}

CUresult handle_stream_destroy(struct call *call, const struct stream_destroy_request *request)
{
    (void)call;
    handle_destroy(request->stream);
    return CUDA_SUCCESS;
}

CUresult handle_stream_synchronize(struct call *call,
                                   const struct stream_synchronize_request *request)
{
    const struct stream *stream = handle_get(request->stream);
    return answer_when_done(call, stream->driver, NULL);
}

CUresult handle_stream_query(struct call *call, const struct stream_query_request *request)
{
    (void)call;
    const struct stream *stream = handle_get(request->stream);
    CUresult status = backend.cuStreamQuery(stream->driver);
    console_forward();
    return status;
}

CUresult handle_stream_barrier(struct call *call, const struct stream_barrier_request *request)
{
    CUstream driver;
    CUresult status = stream_for_work(request->stream, &driver);
    if (status == CUDA_SUCCESS)
        status = backend.cuEventRecord(call->context->barrier, driver);
    if (status != CUDA_SUCCESS)
        return status;
    latest_barrier = call->context->barrier;
    ((struct stream *)handle_get(request->stream))->barriers_passed = ++barrier_count;
    return CUDA_SUCCESS;
}

CUresult handle_stream_mark(struct call *call, const struct stream_mark_request *request)
{
    CUstream driver;
    CUresult status = stream_for_work(request->stream, &driver);
    return status == CUDA_SUCCESS ? backend.cuEventRecord(call->context->marker, driver) : status;
}

CUresult handle_stream_wait_event(struct call *call,
                                  const struct stream_wait_event_request *request)
{
    /* A graph uses its own context's mirrors, and must not outlive another's. */
    if (event_is_captured(request->event) && !handle_belongs_to(request->event, call->context))
        return CUDA_ERROR_NOT_SUPPORTED;
    /* The wait may draw this stream into a capture. */
    CUresult status = call->context->captures ? streams_collect(call->context) : CUDA_SUCCESS;
    CUstream driver;
    if (status == CUDA_SUCCESS)
        status = stream_for_work(request->stream, &driver);
    return status == CUDA_SUCCESS
               ? backend.cuStreamWaitEvent(driver, event_driver(request->event), 0)
               : status;
}
