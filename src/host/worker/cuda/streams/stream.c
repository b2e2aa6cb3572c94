#include "host/worker/cuda/streams/stream.h"

#include <stdlib.h>

#include "generated/handlers.h"
#include "host/worker/accounting/meter.h"
#include "host/worker/core/session.h"
#include "host/worker/cuda/graphs/graph.h"
#include "host/worker/cuda/streams/event.h"
#include "host/worker/cuda/tasks/staging.h"

/* Each barrier follows the one before it, so the latest stands for them all. */
static CUevent latest_barrier;
static uint64_t barrier_count;

static struct list stood_in = {&stood_in, &stood_in};

bool stream_is_capturing(const struct stream *stream)
{
    /* The legacy stream answers with an error while a blocking stream captures. */
    CUstreamCaptureStatus capture;
    return stream->object.context->captures &&
           (backend.cuStreamIsCapturing(stream->driver, &capture) != CUDA_SUCCESS ||
            capture != CU_STREAM_CAPTURE_STATUS_NONE);
}

static void note_work(struct stream *stream)
{
    if (list_empty(&stream->link))
        list_append(&stream->object.context->uncollected, &stream->link);
    if (stream->is_blocking && list_empty(&stream->proxy_link))
        list_append(&stream->object.context->unproxied, &stream->proxy_link);
}

void stream_stand_in(struct stream *stream)
{
    if (stream->stand_in || stream->own == CU_STREAM_LEGACY ||
        context_enter(stream->object.context) != CUDA_SUCCESS || stream_is_capturing(stream))
        return;
    CUresult status = backend.cuStreamCreateWithPriority(&stream->stand_in, CU_STREAM_NON_BLOCKING,
                                                         stream->priority);
    if (status_is_fatal(status))
        return;
    if (status != CUDA_SUCCESS)
        session_end("cannot create a stream for a capture, as memory has run out");
    stream->driver = stream->stand_in;
    list_append(&stood_in, &stream->stand_in_link);
}

static void drop_stand_in(struct stream *stream)
{
    backend.cuStreamDestroy_v2(stream->stand_in);
    stream->stand_in = NULL;
    stream->driver = stream->own;
    list_remove(&stream->stand_in_link);
    note_work(stream);
}

void streams_drop_stand_ins(void)
{
    for (struct list *link = stood_in.next, *next; link != &stood_in; link = next) {
        next = link->next;
        struct stream *stream = CONTAINER_OF(link, struct stream, stand_in_link);
        if (context_enter(stream->object.context) == CUDA_SUCCESS && !stream_is_capturing(stream))
            drop_stand_in(stream);
    }
}

void streams_use_stand_ins(bool use)
{
    for (struct list *link = stood_in.next; link != &stood_in; link = link->next) {
        struct stream *stream = CONTAINER_OF(link, struct stream, stand_in_link);
        stream->driver = use ? stream->stand_in : stream->own;
        note_work(stream);
    }
}

CUresult stream_for_work(uint32_t id, CUstream *driver)
{
    struct stream *stream = handle_get(id);
    *driver = stream->driver;
    if (stream->object.context->captures && graph_charge_work(stream, GRAPH_NODE_COST))
        return CUDA_ERROR_OUT_OF_MEMORY;
    note_work(stream);
    /* Captured work runs later, in the stream that launches its graph. */
    if (stream->barriers_passed == barrier_count || stream_is_capturing(stream))
        return CUDA_SUCCESS;
    stream->barriers_passed = barrier_count;
    return latest_barrier ? backend.cuStreamWaitEvent(stream->driver, latest_barrier, 0)
                          : CUDA_SUCCESS;
}

static CUresult follow(const struct context *context, CUstream follower, CUstream leader)
{
    CUresult status = backend.cuEventRecord(context->marker, leader);
    return status == CUDA_SUCCESS ? backend.cuStreamWaitEvent(follower, context->marker, 0)
                                  : status;
}

static CUresult need_proxy(struct context *context)
{
    return context->legacy_proxy
               ? CUDA_SUCCESS
               : backend.cuStreamCreateWithPriority(&context->legacy_proxy, CU_STREAM_DEFAULT, 0);
}

static CUresult add_to_proxy(struct stream *stream)
{
    struct context *context = stream->object.context;
    bool has_work = !list_empty(&stream->proxy_link);
    list_remove(&stream->proxy_link);
    if (!has_work || stream_is_capturing(stream))
        return CUDA_SUCCESS;
    CUresult status = need_proxy(context);
    return status == CUDA_SUCCESS ? follow(context, context->legacy_proxy, stream->driver) : status;
}

/*
 * Where to record an event that follows all that a sync of the stream waits for. One in the legacy
 * stream would make every blocking stream wait for every other, and a host function in one may be
 * waiting for the rest. The proxy is a blocking stream that follows them all, and holds up none.
 */
static CUresult find_end(const struct stream *stream, CUstream *end)
{
    struct context *context = stream->object.context;
    *end = stream->driver;
    if (stream->driver != CU_STREAM_LEGACY || !context->has_host_functions)
        return CUDA_SUCCESS;
    CUresult status = need_proxy(context);
    while (status == CUDA_SUCCESS && !list_empty(&context->unproxied))
        status = add_to_proxy(CONTAINER_OF(context->unproxied.next, struct stream, proxy_link));
    *end = context->legacy_proxy;
    return status;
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
    CUstream end;
    CUresult status = find_end(stream, &end);
    return status == CUDA_SUCCESS ? follow(context, context->collector, end) : status;
}

CUresult streams_collect(struct context *context)
{
    CUresult status = CUDA_SUCCESS;
    while (status == CUDA_SUCCESS && !list_empty(&context->uncollected))
        status = collect(CONTAINER_OF(context->uncollected.next, struct stream, link));
    return status;
}

bool streams_are_idle(const struct context *context)
{
    if (context->captures)
        return false;
    FOR_EACH (struct stream, stream, &context->uncollected)
        if (backend.cuStreamQuery(stream->driver) != CUDA_SUCCESS)
            return false;
    return backend.cuStreamQuery(context->collector) == CUDA_SUCCESS;
}

static void destroy_stream(struct object *object)
{
    struct stream *stream = (struct stream *)object;
    if (stream->stand_in)
        drop_stand_in(stream);
    collect(stream);
    add_to_proxy(stream);
    staging_give_back(stream);
    if (stream->driver != CU_STREAM_LEGACY)
        backend.cuStreamDestroy_v2(stream->driver);
    lane_abandon(object->context->meter, stream->lane);
    free(stream);
}

static CUresult bind_stream(struct context *context, uint32_t id, CUstream driver, bool is_blocking)
{
    struct stream *stream = calloc(1, sizeof *stream);
    if (!stream || !(stream->lane = lane_create())) {
        free(stream);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    stream->driver = stream->own = driver;
    list_init(&stream->held);
    stream->is_blocking = is_blocking;
    list_init(&stream->link);
    list_init(&stream->proxy_link);
    handle_bind(&stream->object, (struct object){HANDLE_STREAM, id, context, destroy_stream});
    return CUDA_SUCCESS;
}

CUresult streams_open(struct context *context, uint32_t legacy_id)
{
    list_init(&context->unproxied);
    CUresult status =
        backend.cuStreamCreateWithPriority(&context->collector, CU_STREAM_NON_BLOCKING, 0);
    if (status == CUDA_SUCCESS)
        status = backend.cuEventCreate(&context->marker, CU_EVENT_DISABLE_TIMING);
    if (status == CUDA_SUCCESS)
        status = backend.cuEventCreate(&context->barrier, CU_EVENT_DISABLE_TIMING);
    /* NVIDIA's driver gives the device nothing to do for an event that nobody can sleep on. */
    if (status == CUDA_SUCCESS)
        status = backend.cuEventCreate(&context->place_holder,
                                       CU_EVENT_DISABLE_TIMING | CU_EVENT_BLOCKING_SYNC);
    if (status == CUDA_SUCCESS)
        status = backend.cuEventCreate(&context->unrecorded, CU_EVENT_DISABLE_TIMING);
    return status == CUDA_SUCCESS ? bind_stream(context, legacy_id, CU_STREAM_LEGACY, false)
                                  : status;
}

void streams_close(struct context *context)
{
    /* Work that is still to wait for a transfer would wait for ever once its buffer is closed. */
    if (context->collector)
        backend.cuStreamSynchronize(context->collector);
    if (latest_barrier == context->barrier)
        latest_barrier = NULL;
    if (context->legacy_proxy)
        backend.cuStreamDestroy_v2(context->legacy_proxy);
    if (context->place_holder)
        backend.cuEventDestroy_v2(context->place_holder);
    if (context->unrecorded)
        backend.cuEventDestroy_v2(context->unrecorded);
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
    status = bind_stream(call->context, request->stream, driver,
                         !(request->flags & CU_STREAM_NON_BLOCKING));
    if (status == CUDA_SUCCESS)
        ((struct stream *)handle_get(request->stream))->priority = request->priority;
    else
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
    CUstream end;
    CUresult status = find_end(handle_get(request->stream), &end);
    return status == CUDA_SUCCESS ? answer_when_done(call, end, NULL) : status;
}

CUresult handle_stream_query(struct call *call, const struct stream_query_request *request)
{
    const struct stream *stream = handle_get(request->stream);
    CUresult status = backend.cuStreamQuery(stream->driver);
    /* The guest answers the next sync by itself. */
    if (status == CUDA_SUCCESS)
        flush_kernel_output(call->context);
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
    return status == CUDA_SUCCESS ? backend.cuEventRecord(call->context->place_holder, driver)
                                  : status;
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
