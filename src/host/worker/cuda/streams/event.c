#include "host/worker/cuda/streams/event.h"

#include <stdlib.h>

#include "generated/handlers.h"
#include "host/worker/accounting/gate.h"
#include "host/worker/core/job.h"
#include "host/worker/core/session.h"
#include "host/worker/cuda/streams/stream.h"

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

CUevent event_driver(uint32_t id)
{
    return ((const struct event *)handle_get(id))->driver;
}

bool event_is_captured(uint32_t id)
{
    return ((const struct event *)handle_get(id))->is_captured;
}

void event_forget_capture(uint32_t id)
{
    ((struct event *)handle_get(id))->is_captured = false;
}

bool event_is_awaited(uint32_t id)
{
    return ((const struct event *)handle_get(id))->holders > 1;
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
        list_append(&object->context->spare_events, &event->spare);
    else
        free_event(event);
}

void events_close(struct context *context)
{
    for (struct list *link; (link = list_pop(&context->spare_events));)
        free_event(CONTAINER_OF(link, struct event, spare));
}

/* A driver does so when it is asked to wait, for however little, and never when it is queried. */
void flush_kernel_output(const struct context *context)
{
    backend.cuEventSynchronize(context->unrecorded);
}

/* The guest answers later syncs of finished work by itself, so a query stands in for them. */
static CUresult query(const struct event *event)
{
    CUresult status = backend.cuEventQuery(event->driver);
    if (status == CUDA_SUCCESS)
        flush_kernel_output(event->object.context);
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
    struct context *context = call->context;
    unsigned *count = stream == context->collector      ? &context->context_syncs
                      : stream == context->legacy_proxy ? &context->legacy_syncs
                                                        : NULL;
    /* A host function may keep them all waiting, and the driver would then block the dispatcher. */
    if (count && *count >= MOST_WIDE_SYNCS && context->has_host_functions)
        return STATUS_MUST_WAIT;
    struct list *spare = list_pop(&call->context->spare_events);
    struct event *event = spare ? CONTAINER_OF(spare, struct event, spare) : NULL;
    CUresult status =
        event ? CUDA_SUCCESS : create_event(call->context, CU_EVENT_DISABLE_TIMING, &event);
    if (status != CUDA_SUCCESS)
        return status;
    status = backend.cuEventRecord(event->driver, stream);
    if (status == CUDA_SUCCESS)
        status = start_wait(call, event, data, count);
    if (status != CUDA_SUCCESS)
        list_append(&call->context->spare_events, &event->spare);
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

void event_renew(uint32_t id)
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
