#include "host/worker/cuda/streams/stream.h"

#include <stdlib.h>

#include "generated/handlers.h"
#include "host/worker/core/session.h"
#include "host/worker/cuda/streams/ordering.h"

/* Each barrier follows the one before it, so the latest stands for them all. */
static CUevent latest_barrier;
static uint64_t barrier_count;

static struct list stood_in = {&stood_in, &stood_in};

static struct context_part part;

struct stream_set *streams_of(const struct context *context)
{
    return context_state(context, &part);
}

bool stream_is_capturing(const struct stream *stream)
{
    /* The legacy stream answers with an error while a blocking stream captures. */
    CUstreamCaptureStatus capture;
    return stream->set->captures &&
           (backend.cuStreamIsCapturing(stream->driver, &capture) != CUDA_SUCCESS ||
            capture != CU_STREAM_CAPTURE_STATUS_NONE);
}

CUresult stream_charge_capture(const struct stream *stream, uint64_t size)
{
    return stream_is_capturing(stream) ? capture_cost_add(&stream->set->captured, size)
                                       : CUDA_SUCCESS;
}

static void note_work(struct stream *stream)
{
    if (list_empty(&stream->link))
        list_append(&stream->set->uncollected, &stream->link);
    if (stream->is_blocking && list_empty(&stream->proxy_link))
        list_append(&stream->set->unproxied, &stream->proxy_link);
}

void stream_stand_in(struct stream *stream)
{
    gate_end_batch();
    if (stream->stand_in || stream_is_legacy(stream) ||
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
    if (stream->set->captures && stream_charge_capture(stream, GRAPH_NODE_COST))
        return CUDA_ERROR_OUT_OF_MEMORY;
    note_work(stream);
    /* Captured work runs later, in the stream that launches its graph. */
    if (stream->barriers_passed == barrier_count || stream_is_capturing(stream))
        return CUDA_SUCCESS;
    stream->barriers_passed = barrier_count;
    return latest_barrier ? backend.cuStreamWaitEvent(stream->driver, latest_barrier, 0)
                          : CUDA_SUCCESS;
}

bool stream_take_places(struct stream *stream, unsigned places)
{
    if (stream->set->captures && context_enter(stream->object.context) == CUDA_SUCCESS &&
        stream_is_capturing(stream))
        places = 0;
    return gate_take_places(&stream->gate, places, !list_empty(&stream->held));
}

CUresult stream_pass_gate(uint32_t id, CUstream *driver)
{
    struct stream *stream = handle_get(id);
    /* Captured work is charged when its graph is launched. */
    CUresult status = stream_is_capturing(stream) ? CUDA_SUCCESS : gate_enter(&stream->gate);
    return status == CUDA_SUCCESS ? stream_for_work(id, driver) : status;
}

void stream_note_wait(const struct stream *stream)
{
    if (!stream_is_capturing(stream))
        gate_note_wait(&stream->gate);
}

static CUresult follow(const struct stream_set *set, CUstream follower, CUstream leader)
{
    CUresult status = backend.cuEventRecord(set->marker, leader);
    return status == CUDA_SUCCESS ? backend.cuStreamWaitEvent(follower, set->marker, 0) : status;
}

static CUresult need_proxy(struct stream_set *set)
{
    return set->legacy_proxy
               ? CUDA_SUCCESS
               : backend.cuStreamCreateWithPriority(&set->legacy_proxy, CU_STREAM_DEFAULT, 0);
}

static CUresult add_to_proxy(struct stream *stream)
{
    struct stream_set *set = stream->set;
    bool has_work = !list_empty(&stream->proxy_link);
    list_remove(&stream->proxy_link);
    if (!has_work || stream_is_capturing(stream))
        return CUDA_SUCCESS;
    CUresult status = need_proxy(set);
    return status == CUDA_SUCCESS ? follow(set, set->legacy_proxy, stream->driver) : status;
}

/*
 * An event in the legacy stream would make every blocking stream wait for every other, and a host
 * function in one may be waiting for the rest. The proxy is a blocking stream that follows them
 * all, and holds up none.
 */
CUresult stream_find_end(const struct stream *stream, CUstream *end)
{
    struct stream_set *set = stream->set;
    *end = stream->driver;
    if (stream->driver != CU_STREAM_LEGACY || !set->has_host_functions)
        return CUDA_SUCCESS;
    CUresult status = need_proxy(set);
    while (status == CUDA_SUCCESS && !list_empty(&set->unproxied))
        status = add_to_proxy(CONTAINER_OF(set->unproxied.next, struct stream, proxy_link));
    *end = set->legacy_proxy;
    return status;
}

static CUresult collect(struct stream *stream)
{
    struct stream_set *set = stream->set;
    if (list_empty(&stream->link))
        return CUDA_SUCCESS;
    list_remove(&stream->link);
    /* Its work from before the capture was collected when the capture reached it. */
    if (stream_is_capturing(stream))
        return CUDA_SUCCESS;
    CUstream end;
    CUresult status = stream_find_end(stream, &end);
    return status == CUDA_SUCCESS ? follow(set, set->collector, end) : status;
}

CUresult streams_collect(struct context *context)
{
    struct stream_set *set = streams_of(context);
    CUresult status = CUDA_SUCCESS;
    while (status == CUDA_SUCCESS && !list_empty(&set->uncollected))
        status = collect(CONTAINER_OF(set->uncollected.next, struct stream, link));
    return status;
}

bool streams_are_idle(const struct context *context)
{
    struct stream_set *set = streams_of(context);
    if (set->captures)
        return false;
    FOR_EACH (struct stream, stream, &set->uncollected)
        if (backend.cuStreamQuery(stream->driver) != CUDA_SUCCESS)
            return false;
    return backend.cuStreamQuery(set->collector) == CUDA_SUCCESS;
}

CUresult streams_health(const struct context *context)
{
    return backend.cuStreamQuery(streams_of(context)->collector);
}

/* A driver does so when it is asked to wait, for however little, and never when it is queried. */
void streams_flush_output(const struct context *context)
{
    backend.cuEventSynchronize(streams_of(context)->unrecorded);
}

static void destroy_stream(struct object *object)
{
    struct stream *stream = (struct stream *)object;
    if (stream->stand_in)
        drop_stand_in(stream);
    collect(stream);
    add_to_proxy(stream);
    if (stream->loan)
        stream->loan->give_back(stream);
    if (stream->driver != CU_STREAM_LEGACY)
        backend.cuStreamDestroy_v2(stream->driver);
    lane_abandon(stream->gate.meter, stream->gate.lane);
    free(stream);
}

static CUresult bind_stream(struct context *context, uint32_t id, CUstream driver, bool is_blocking)
{
    struct stream *stream = calloc(1, sizeof *stream);
    if (!stream || !(stream->gate.lane = lane_create())) {
        free(stream);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    stream->set = streams_of(context);
    stream->driver = stream->own = driver;
    stream->gate.context = context;
    stream->gate.meter = stream->set->meter;
    stream->gate.driver = &stream->driver;
    list_init(&stream->held);
    stream->is_blocking = is_blocking;
    list_init(&stream->link);
    list_init(&stream->proxy_link);
    handle_bind(&stream->object, (struct object){HANDLE_STREAM, id, context, destroy_stream});
    return CUDA_SUCCESS;
}

static void init_set(void *state)
{
    struct stream_set *set = state;
    list_init(&set->uncollected);
    list_init(&set->unproxied);
}

CUresult streams_open(struct context *context, uint32_t legacy_id)
{
    struct stream_set *set = streams_of(context);
    CUresult status =
        backend.cuStreamCreateWithPriority(&set->collector, CU_STREAM_NON_BLOCKING, 0);
    if (status == CUDA_SUCCESS)
        status = backend.cuEventCreate(&set->marker, CU_EVENT_DISABLE_TIMING);
    if (status == CUDA_SUCCESS)
        status = backend.cuEventCreate(&set->barrier, CU_EVENT_DISABLE_TIMING);
    /* NVIDIA's driver gives the device nothing to do for an event that nobody can sleep on. */
    if (status == CUDA_SUCCESS)
        status = backend.cuEventCreate(&set->place_holder,
                                       CU_EVENT_DISABLE_TIMING | CU_EVENT_BLOCKING_SYNC);
    if (status == CUDA_SUCCESS)
        status = backend.cuEventCreate(&set->unrecorded, CU_EVENT_DISABLE_TIMING);
    return status == CUDA_SUCCESS ? bind_stream(context, legacy_id, CU_STREAM_LEGACY, false)
                                  : status;
}

static void close_set(struct context *context)
{
    struct stream_set *set = streams_of(context);
    /* Work that is still to wait for a transfer would wait for ever once its buffer is closed. */
    if (set->collector)
        backend.cuStreamSynchronize(set->collector);
    if (latest_barrier == set->barrier)
        latest_barrier = NULL;
    if (set->legacy_proxy)
        backend.cuStreamDestroy_v2(set->legacy_proxy);
    if (set->place_holder)
        backend.cuEventDestroy_v2(set->place_holder);
    if (set->unrecorded)
        backend.cuEventDestroy_v2(set->unrecorded);
    if (set->barrier)
        backend.cuEventDestroy_v2(set->barrier);
    if (set->marker)
        backend.cuEventDestroy_v2(set->marker);
    if (set->collector)
        backend.cuStreamDestroy_v2(set->collector);
    capture_cost_clear(&set->captured);
}

CONTEXT_PART(part, .size = sizeof(struct stream_set), .init = init_set, .stage = CLOSING_WORK,
             .close = close_set)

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

CUresult stream_raise_barrier(uint32_t id)
{
    struct stream *stream = handle_get(id);
    CUstream driver;
    CUresult status = stream_for_work(id, &driver);
    if (status == CUDA_SUCCESS)
        status = backend.cuEventRecord(stream->set->barrier, driver);
    if (status != CUDA_SUCCESS)
        return status;
    latest_barrier = stream->set->barrier;
    stream->barriers_passed = ++barrier_count;
    return CUDA_SUCCESS;
}

CUresult handle_stream_mark(struct call *call, const struct stream_mark_request *request)
{
    CUstream driver;
    CUresult status = stream_for_work(request->stream, &driver);
    return status == CUDA_SUCCESS
               ? backend.cuEventRecord(streams_of(call->context)->place_holder, driver)
               : status;
}

ORDERINGS({MESSAGE_STREAM_DESTROY, .places = places_none, .standing = standing_always_free})
