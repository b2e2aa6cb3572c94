/* Opens and closes contexts. Both can take a driver hundreds of milliseconds. */
#include <stdlib.h>

#include "generated/handlers.h"
#include "host/worker/accounting/overhead.h"
#include "host/worker/accounting/primary.h"
#include "host/worker/accounting/watchdog.h"
#include "host/worker/core/console.h"
#include "host/worker/core/job.h"
#include "host/worker/core/release.h"
#include "host/worker/core/session.h"
#include "host/worker/cuda/streams/backlog.h"
#include "host/worker/driver/device.h"

/* What a context holds of its device. */
struct attachment {
    CUdevice device;
    CUcontext primary;
    struct meter *meter;
};

struct opening {
    struct job job;
    struct context_open_request request;
    struct context_open_reply reply;
    struct attachment attachment;
    uint64_t granularity;
};

static CUresult run_opening(struct job *job)
{
    struct opening *opening = (struct opening *)job;
    struct attachment *attachment = &opening->attachment;
    CUresult status = primary_retain(&job->call, attachment->device, &attachment->primary);
    if (status != CUDA_SUCCESS)
        return status;
    status = backend.cuCtxSetCurrent(attachment->primary);
    if (status == CUDA_SUCCESS)
        status = device_granularity(attachment->device, &opening->granularity);
    if (status == CUDA_SUCCESS)
        status = backend.cuCtxGetStreamPriorityRange(&opening->reply.least_priority,
                                                     &opening->reply.greatest_priority);
    if (status == CUDA_SUCCESS)
        status = meter_open(opening->request.device, attachment->primary, &attachment->meter);
    backend.cuCtxSetCurrent(NULL);
    if (status == CUDA_SUCCESS)
        overhead_open(attachment->device);
    else
        primary_release(attachment->device);
    return status;
}

static void detach(void *released)
{
    const struct context *context = released;
    backend.cuCtxSetCurrent(NULL);
    overhead_close(context->device);
    primary_release(context->device);
}

static void destroy_context(struct object *object)
{
    struct context *context = (struct context *)object;
    meter_close(streams_of(context)->meter);
    context_close(context);
    /* After the releases that need the context. */
    release_later(context, detach, free, context);
}

static CUresult finish_opening(struct job *job, CUresult status)
{
    const struct opening *opening = (struct opening *)job;
    const struct attachment *attachment = &opening->attachment;
    const struct context_open_request *ids = &opening->request;
    if (status != CUDA_SUCCESS)
        return status;
    struct context *context =
        context_create(attachment->device, attachment->primary, opening->granularity);
    if (!context)
        session_end("out of memory for a context");
    streams_of(context)->meter = attachment->meter;
    CUresult entered = context_enter(context);
    status = handle_bind_late(
        &context->object, (struct object){HANDLE_CONTEXT, ids->context, context, destroy_context});
    if (status != CUDA_SUCCESS)
        return status;
    status = handle_prepare(ids->legacy_stream) ? entered : CUDA_ERROR_INVALID_HANDLE;
    if (status == CUDA_SUCCESS)
        status = streams_open(context, ids->legacy_stream);
    if (status != CUDA_SUCCESS)
        handle_destroy(ids->context);
    encode_context_open_reply(call_begin_reply(&job->call), &opening->reply);
    return status;
}

CUresult handle_context_open(struct call *call, const struct context_open_request *request,
                             struct context_open_reply *reply)
{
    (void)reply;
    static const struct job_kind kind = {.run = run_opening, .finish = finish_opening};
    CUdevice device;
    CUresult status = device_get(request->device, &device);
    if (status != CUDA_SUCCESS)
        return status;
    if (!watchdog_start())
        return CUDA_ERROR_OPERATING_SYSTEM;
    struct opening *opening = calloc(1, sizeof *opening);
    if (!opening)
        return CUDA_ERROR_OUT_OF_MEMORY;
    opening->request = *request;
    opening->attachment.device = device;
    session.has_had_context = true;
    return job_start(&opening->job, &kind, call);
}

static CUresult run_closing(struct job *job)
{
    (void)job;
    releases_await();
    console_forward();
    return CUDA_SUCCESS;
}

CUresult handle_context_close(struct call *call, const struct context_close_request *request)
{
    static const struct job_kind kind = {.run = run_closing};
    if (call->context->jobs)
        return call_fail(call, CUDA_ERROR_ILLEGAL_STATE,
                         "the device was reset while another thread was using it. Stop the other "
                         "threads first.");
    struct job *job = malloc(sizeof *job);
    if (!job)
        return CUDA_ERROR_OUT_OF_MEMORY;
    call->context = NULL;
    handle_destroy(request->context);
    return job_start(job, &kind, call);
}

static enum standing standing_of_close(const struct message *message)
{
    return handles_are_held(message->subject->context) ? STANDING_PRESSING : STANDING_FREE;
}

ORDERINGS({MESSAGE_CONTEXT_CLOSE, .standing = standing_of_close})
