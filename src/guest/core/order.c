#include "guest/core/order.h"

#include "generated/remote.h"
#include "guest/core/backpressure.h"
#include "guest/core/capture.h"
#include "guest/core/holds.h"
#include "guest/core/session.h"

static uint64_t latest;
static struct context *last_to_elide;
static uint64_t elisions;

bool order_is_settled(const struct stream *stream, uint64_t place)
{
    const struct context *context = stream->object.context;
    return place <= stream->settled || place <= context->settled ||
           (stream_is_blocking(stream) && place <= context->blocking_settled);
}

static bool blocking_streams_settled(const struct context *context, uint64_t place)
{
    return place <= context->blocking_settled || place <= context->settled;
}

bool order_is_quiet(const struct stream *stream)
{
    const struct context *context = stream->object.context;
    const struct stream *legacy = context->legacy_stream;
    if (!order_is_settled(stream, stream->observable))
        return false;
    if (stream == legacy)
        return blocking_streams_settled(context, context->blocking_observable);
    return !stream_is_blocking(stream) || order_is_settled(legacy, legacy->observable);
}

/* The latest work that a sync of this stream waits for. */
static uint64_t sync_target(const struct stream *stream)
{
    return max_u64(stream->submitted,
                   stream_is_legacy(stream) ? stream->object.context->blocking_submitted : 0);
}

static bool is_idle(const struct stream *stream)
{
    const struct context *context = stream->object.context;
    return shortcut_is_on(SHORTCUT_LOCAL_ANSWERS) && order_is_settled(stream, stream->submitted) &&
           (!stream_is_legacy(stream) ||
            blocking_streams_settled(context, context->blocking_submitted));
}

CUresult order_submit(CUstream handle, enum work work, struct stream **found)
{
    CUresult status = stream_find(handle, found);
    if (status == CUDA_SUCCESS)
        status = capture_check_work(*found);
    if (status != CUDA_SUCCESS || (*found)->capture)
        return status;

    struct stream *stream = *found;
    struct context *context = stream->object.context;
    if (atomic_load_explicit(&full_streams, memory_order_relaxed))
        backpressure_note_work(&stream->object);
    bool observable = work == WORK_OBSERVABLE || !order_is_quiet(stream);
    context->submitted = stream->submitted = ++latest;
    if (observable)
        stream->observable = latest;
    if (stream_is_blocking(stream))
        context->blocking_submitted = latest;
    if (stream_is_blocking(stream) && list_empty(&stream->link))
        list_append(&context->blocking_streams, &stream->link);
    if (stream_is_blocking(stream) && observable)
        context->blocking_observable = latest;
    return CUDA_SUCCESS;
}

/* Work in the legacy stream follows all earlier work in blocking streams, and the reverse. */
void order_settle(struct stream *stream, uint64_t place)
{
    struct context *context = stream->object.context;
    stream->settled = max_u64(stream->settled, place);
    if (stream_is_legacy(stream))
        context->blocking_settled = max_u64(context->blocking_settled, place);
    else if (stream_is_blocking(stream))
        context->legacy_stream->settled = max_u64(context->legacy_stream->settled, place);
}

void order_note_wait(struct stream *stream, struct awaited awaited)
{
    memmove(stream->awaited + 1, stream->awaited, sizeof stream->awaited - sizeof awaited);
    stream->awaited[0] = awaited;
}

bool order_follows(const struct stream *stream, const void *leader, uint64_t place)
{
    for (size_t i = 0; i < COUNT_OF(stream->awaited); i++)
        if (stream->awaited[i].stream == leader && stream->awaited[i].place >= place)
            return true;
    const struct stream *other = object_find(leader, HANDLE_STREAM);
    return other && other->object.context == stream->object.context &&
           (stream_is_legacy(stream) ? stream_is_blocking(other)
                                     : stream_is_blocking(stream) && stream_is_legacy(other));
}

/* Work in a new stream follows every barrier, and nothing else. */
void order_finish_elided(void)
{
    struct context *context = last_to_elide;
    struct object *stream =
        context && context->opening ? object_create(HANDLE_STREAM, sizeof *stream, context) : NULL;
    if (!stream)
        return;
    uint64_t earlier = elisions;
    remote_stream_create(
        &(struct stream_create_request){context->object.id, stream->id, CU_STREAM_NON_BLOCKING, 0});
    remote_stream_mark(&(struct stream_mark_request){stream->id});
    struct ticket ticket;
    start_stream_synchronize(&ticket, &(struct stream_synchronize_request){stream->id});
    call_finish_holding(&ticket, stream);
    if (elisions == earlier)
        last_to_elide = NULL;
    remote_stream_destroy(&(struct stream_destroy_request){stream->id});
    object_destroy(stream);
}

static bool has_orphaned_work(const struct context *context)
{
    return !blocking_streams_settled(context, context->blocking_orphaned);
}

/* Beside orphaned work, a query of the legacy stream could not tell that from an elided sync's. */
static bool may_elide_sync(const struct stream *stream)
{
    return shortcut_is_on(SHORTCUT_SYNC_ELISION) && order_is_quiet(stream) &&
           !(stream_is_blocking(stream) && has_orphaned_work(stream->object.context));
}

CUresult order_synchronize(struct stream *stream)
{
    if (is_idle(stream))
        return with_queued_failure(CUDA_SUCCESS);
    uint64_t target = sync_target(stream);
    CUresult status;
    if (may_elide_sync(stream)) {
        last_to_elide = stream->object.context;
        elisions++;
        status = remote_stream_barrier(&(struct stream_barrier_request){stream->object.id});
    } else {
        const void *handle = stream->object.handle;
        struct ticket ticket;
        start_stream_synchronize(&ticket, &(struct stream_synchronize_request){stream->object.id});
        status = call_finish_holding(&ticket, &stream->object.context->object);
        stream = object_find(handle, HANDLE_STREAM);
    }
    if (status == CUDA_SUCCESS && stream)
        order_settle(stream, target);
    return with_queued_failure(status);
}

static CUresult ask_worker(struct stream *stream)
{
    uint64_t submitted = stream->submitted;
    struct ticket ticket;
    start_stream_query(&ticket, &(struct stream_query_request){stream->object.id});
    CUresult status = call_finish_holding(&ticket, &stream->object);
    /* The driver may have seen no work there, and then it says nothing of the streams ahead. */
    if (status == CUDA_SUCCESS)
        stream->settled = max_u64(stream->settled, submitted);
    return status;
}

static CUresult ask_of_blocking_streams(struct context *context)
{
    while (!has_orphaned_work(context) && !list_empty(&context->blocking_streams)) {
        struct stream *stream = CONTAINER_OF(context->blocking_streams.next, struct stream, link);
        CUresult status =
            order_is_settled(stream, stream->submitted) ? CUDA_SUCCESS : ask_worker(stream);
        if (status != CUDA_SUCCESS)
            return status;
        /* Another thread may have added to it meanwhile. */
        if (!order_is_settled(stream, stream->submitted))
            return CUDA_ERROR_NOT_READY;
        list_remove(&stream->link);
    }
    if (has_orphaned_work(context))
        return CUDA_ERROR_NOT_READY;
    context->blocking_settled = max_u64(context->blocking_settled, context->blocking_submitted);
    return CUDA_SUCCESS;
}

CUresult order_query(struct stream *stream)
{
    CUresult status = is_idle(stream) ? CUDA_SUCCESS : ask_worker(stream);
    /* The driver may still be at uploads whose sync was elided, which the program takes as done. */
    if (status == CUDA_ERROR_NOT_READY && order_is_settled(stream, stream->submitted))
        status = stream_is_legacy(stream) ? ask_of_blocking_streams(stream->object.context)
                                          : CUDA_SUCCESS;
    return with_queued_failure(status);
}
