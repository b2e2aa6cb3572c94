#include "host/worker/cuda/streams/event.h"

#include <stdlib.h>

#include "generated/handlers.h"
#include "host/worker/core/job.h"
#include "host/worker/core/session.h"
#include "host/worker/cuda/streams/backlog.h"

/* Of each kind that waits outside the guest's streams, and so takes no places in their queues. */
enum {
    MOST_WIDE_SYNCS = 24
};

struct event {
    struct object object; /* the worker's own have no type */
    CUevent driver;
    unsigned flags;
    bool is_captured;  /* its latest record */
    unsigned holders;  /* the handle table, and each job that waits for it */
    struct list spare; /* the worker's own are used again */
};

struct wait {
    struct job job;
    struct event *event;
    unsigned *count; /* of its kind, or NULL */
    bool has_data;
    struct bytes data;
};

/* A context's. */
struct waits {
    struct list spare_events;
    unsigned context_syncs, legacy_syncs;
};

static struct context_part part;

static struct waits *waits_of(const struct context *context)
{
    return context_state(context, &part);
}

static CUevent event_driver(uint32_t id)
{
    return ((const struct event *)handle_get(id))->driver;
}

static bool event_is_captured(uint32_t id)
{
    return ((const struct event *)handle_get(id))->is_captured;
}

static CUresult create_event(struct context *context, unsigned flags, struct event **created)
{
    struct event *event = calloc(1, sizeof *event);
    if (!event)
        return CUDA_ERROR_OUT_OF_MEMORY;
    /* A thread waits only after the dispatcher has done the spinning. */
    CUresult status = backend.cuEventCreate(&event->driver, flags | CU_EVENT_BLOCKING_SYNC);
    if (status != CUDA_SUCCESS) {
        free(event);
        return status;
    }
    event->object.context = context;
    event->flags = flags;
    *created = event;
    return CUDA_SUCCESS;
}

static void free_event(struct event *event)
{
    backend.cuEventDestroy_v2(event->driver);
    free(event);
}

static void release_event(struct object *object)
{
    struct event *event = (struct event *)object;
    if (--event->holders)
        return;
    if (object->type == HANDLE_NONE)
        list_append(&waits_of(object->context)->spare_events, &event->spare);
    else
        free_event(event);
}

static void init_waits(void *state)
{
    list_init(&((struct waits *)state)->spare_events);
}

static void close_waits(struct context *context)
{
    for (struct list *link; (link = list_pop(&waits_of(context)->spare_events));)
        free_event(CONTAINER_OF(link, struct event, spare));
}

CONTEXT_PART(part, .size = sizeof(struct waits), .init = init_waits, .stage = CLOSING_HOLDERS,
             .close = close_waits)

/* The guest answers later syncs of finished work by itself, so a query stands in for them. */
static CUresult query(const struct event *event)
{
    CUresult status = backend.cuEventQuery(event->driver);
    if (status == CUDA_SUCCESS)
        streams_flush_output(event->object.context);
    return status;
}

static CUresult poll_wait(struct job *job)
{
    return query(((struct wait *)job)->event);
}

static CUresult run_wait(struct job *job)
{
    return backend.cuEventSynchronize(((struct wait *)job)->event->driver);
}

static void end_wait(struct job *job)
{
    const struct wait *wait = (struct wait *)job;
    if (wait->has_data) {
        write_reply_header(&job->call.reply, job->call.tag, CUDA_SUCCESS);
        write_bytes(&job->call.reply, wait->data);
    }
}

static CUresult finish_wait(struct job *job, CUresult status)
{
    struct wait *wait = (struct wait *)job;
    if (wait->count)
        --*wait->count;
    release_event(&wait->event->object);
    return status;
}

static CUresult start_wait(struct call *call, struct event *event, const struct bytes *data,
                           unsigned *count)
{
    static const struct job_kind kind = {poll_wait, run_wait, finish_wait, end_wait};
    struct wait *wait = malloc(sizeof *wait);
    if (!wait)
        return CUDA_ERROR_OUT_OF_MEMORY;
    event->holders++;
    wait->event = event;
    wait->count = count;
    if (count)
        ++*count;
    wait->has_data = data;
    wait->data = data ? *data : (struct bytes){0};
    return job_start(&wait->job, &kind, call);
}

CUresult answer_when_done(struct call *call, CUstream stream, const struct bytes *data)
{
    const struct stream_set *set = streams_of(call->context);
    struct waits *waits = waits_of(call->context);
    bool is_wide = stream == set->collector || stream == set->legacy_proxy;
    unsigned *count = stream == set->collector ? &waits->context_syncs : &waits->legacy_syncs;
    /* A host function may keep them all waiting, and the driver would then block the dispatcher. */
    if (is_wide && *count >= MOST_WIDE_SYNCS && set->has_host_functions)
        return STATUS_MUST_WAIT;
    struct list *spare = list_pop(&waits->spare_events);
    struct event *event = spare ? CONTAINER_OF(spare, struct event, spare) : NULL;
    CUresult status =
        event ? CUDA_SUCCESS : create_event(call->context, CU_EVENT_DISABLE_TIMING, &event);
    if (status != CUDA_SUCCESS)
        return status;
    status = backend.cuEventRecord(event->driver, stream);
    if (status == CUDA_SUCCESS)
        status = start_wait(call, event, data, is_wide ? count : NULL);
    if (status != CUDA_SUCCESS)
        list_append(&waits->spare_events, &event->spare);
    return status;
}

/* In place of any event that has the id. */
static CUresult bind_event(struct context *context, uint32_t id, unsigned flags)
{
    struct event *event;
    CUresult status = create_event(context, flags, &event);
    if (status != CUDA_SUCCESS)
        return status;
    if (handle_is(id, HANDLE_EVENT))
        handle_destroy(id);
    event->holders = 1;
    handle_bind(&event->object, (struct object){HANDLE_EVENT, id, context, release_event});
    return CUDA_SUCCESS;
}

/* Gives the id a new event, so that what waits for the last record does not meet the next. */
static void renew(uint32_t id)
{
    const struct event *event = handle_get(id);
    CUresult status = context_enter(event->object.context);
    if (status == CUDA_SUCCESS)
        status = bind_event(event->object.context, id, event->flags);
    if (status != CUDA_SUCCESS && !status_is_fatal(status))
        session_end("cannot create an event, as memory has run out");
}

CUresult handle_event_create(struct call *call, const struct event_create_request *request)
{
    return bind_event(call->context, request->event, request->flags & CU_EVENT_DISABLE_TIMING);
}

CUresult handle_event_destroy(struct call *call, const struct event_destroy_request *request)
{
    (void)call;
    handle_destroy(request->event);
    return CUDA_SUCCESS;
}

CUresult handle_event_record(struct call *call, const struct event_record_request *request)
{
    struct event *event = handle_get(request->event);
    if (event->object.context != call->context)
        return CUDA_ERROR_INVALID_HANDLE;
    CUstream stream;
    CUresult status = stream_for_work(request->stream, &stream);
    /* Those who wait for the last record must not be released by this one. */
    if (status == CUDA_SUCCESS && event->holders > 1 && !handle_held(request->event))
        status = bind_event(call->context, request->event, event->flags);
    if (status != CUDA_SUCCESS)
        return status;
    event = handle_get(request->event);
    event->is_captured = stream_is_capturing(handle_get(request->stream));
    return backend.cuEventRecord(event->driver, stream);
}

CUresult handle_event_synchronize(struct call *call,
                                  const struct event_synchronize_request *request)
{
    return start_wait(call, handle_get(request->event), NULL, NULL);
}

CUresult handle_event_query(struct call *call, const struct event_query_request *request)
{
    (void)call;
    return query(handle_get(request->event));
}

CUresult handle_event_elapsed(struct call *call, const struct event_elapsed_request *request,
                              struct event_elapsed_reply *reply)
{
    (void)call;
    return backend.cuEventElapsedTime(&reply->milliseconds, event_driver(request->start),
                                      event_driver(request->end));
}

CUresult handle_stream_wait_event(struct call *call,
                                  const struct stream_wait_event_request *request)
{
    /* A graph uses its own context's mirrors, and must not outlive another's. */
    if (event_is_captured(request->event) && !handle_belongs_to(request->event, call->context))
        return CUDA_ERROR_NOT_SUPPORTED;
    /* The wait may draw this stream into a capture. */
    CUresult status =
        streams_of(call->context)->captures ? streams_collect(call->context) : CUDA_SUCCESS;
    CUstream driver;
    if (status == CUDA_SUCCESS)
        status = stream_for_work(request->stream, &driver);
    if (status != CUDA_SUCCESS)
        return status;
    const struct event *event = handle_get(request->event);
    status = backend.cuStreamWaitEvent(driver, event->driver, 0);
    if (event->object.context->device != call->context->device)
        stream_note_wait(handle_get(request->stream));
    return status;
}

static enum standing standing_of_record(const struct message *message)
{
    if (handle_held(message->handles[1]))
        renew(message->handles[1]);
    return backlog_usual_standing(message);
}

static void before_holding_record(const struct message *message)
{
    uint32_t id = message->handles[1];
    if (((const struct event *)handle_get(id))->holders > 1)
        renew(id);
    ((struct event *)handle_get(id))->is_captured = false;
}

static unsigned places_of_wait(const struct message *message)
{
    return !event_is_captured(message->handles[1]);
}

/* A wait for a captured event draws its stream into the capture. */
static enum standing standing_of_wait(const struct message *message)
{
    if (!event_is_captured(message->handles[1]))
        return backlog_usual_standing(message);
    stream_stand_in(stream_of(message));
    return STANDING_FREE;
}

static enum standing standing_of_sync(const struct message *message)
{
    return backlog_changes(message->handles[0]) ? STANDING_BEHIND : STANDING_FREE;
}

static enum standing standing_of_query(const struct message *message)
{
    return backlog_changes(message->handles[0]) ? STANDING_NOT_READY : STANDING_FREE;
}

static enum standing standing_of_elapsed(const struct message *message)
{
    return backlog_changes(message->handles[1]) ? STANDING_NOT_READY : standing_of_query(message);
}

ORDERINGS({MESSAGE_EVENT_RECORD, .changes_object = true, .standing = standing_of_record,
           .before_holding = before_holding_record},
          {MESSAGE_STREAM_WAIT_EVENT, .follows_object = true, .places = places_of_wait,
           .standing = standing_of_wait},
          {MESSAGE_EVENT_SYNCHRONIZE, .follows_object = true, .standing = standing_of_sync},
          {MESSAGE_EVENT_QUERY, .standing = standing_of_query},
          {MESSAGE_EVENT_ELAPSED, .standing = standing_of_elapsed})
