/* Syncs and queries of streams and contexts. */
#include "generated/handlers.h"
#include "host/worker/cuda/streams/backlog.h"
#include "host/worker/cuda/streams/event.h"

CUresult handle_stream_synchronize(struct call *call,
                                   const struct stream_synchronize_request *request)
{
    CUstream end;
    CUresult status = stream_find_end(handle_get(request->stream), &end);
    return status == CUDA_SUCCESS ? answer_when_done(call, end, NULL) : status;
}

CUresult handle_stream_query(struct call *call, const struct stream_query_request *request)
{
    const struct stream *stream = handle_get(request->stream);
    CUresult status = backend.cuStreamQuery(stream->driver);
    /* The guest answers the next sync by itself. */
    if (status == CUDA_SUCCESS)
        streams_flush_output(call->context);
    return status;
}

CUresult handle_stream_barrier(struct call *call, const struct stream_barrier_request *request)
{
    (void)call;
    return stream_raise_barrier(request->stream);
}

CUresult handle_context_synchronize(struct call *call,
                                    const struct context_synchronize_request *request)
{
    (void)request;
    CUresult status = streams_collect(call->context);
    return status == CUDA_SUCCESS
               ? answer_when_done(call, streams_of(call->context)->collector, NULL)
               : status;
}

/* The legacy stream's goes elsewhere, and a mark in it would tie all blocking streams together. */
static unsigned places_of_sync(const struct message *message)
{
    return stream_is_legacy(stream_of(message)) ? 0 : PLACES_PER_SIGNAL;
}

static enum standing standing_of_query(const struct message *message)
{
    const struct stream *stream = stream_of(message);
    bool has_own = !list_empty(&stream->held) || stream_is_legacy(stream);
    return has_own && backlog_usual_standing(message) == STANDING_BEHIND ? STANDING_NOT_READY
                                                                         : STANDING_FREE;
}

static enum standing standing_of_barrier(const struct message *message)
{
    return backlog_usual_standing(message) == STANDING_BEHIND ? STANDING_PRESSING : STANDING_FREE;
}

static enum standing standing_in_context(const struct message *message)
{
    return backlog_has_work_of(message->subject->context) ? STANDING_BEHIND : STANDING_FREE;
}

ORDERINGS({MESSAGE_STREAM_SYNCHRONIZE, .only_waits = true, .places = places_of_sync},
          {MESSAGE_STREAM_QUERY, .places = places_none, .standing = standing_of_query},
          {MESSAGE_STREAM_BARRIER, .places = places_none, .standing = standing_of_barrier},
          {MESSAGE_CONTEXT_SYNCHRONIZE, .standing = standing_in_context})
