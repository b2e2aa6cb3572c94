#include "host/worker/core/context.h"

#include <stdlib.h>

#include "generated/handlers.h"
#include "host/worker/accounting/meter.h"
#include "host/worker/accounting/overhead.h"
#include "host/worker/accounting/watchdog.h"
#include "host/worker/core/session.h"
#include "host/worker/cuda/devices/context_limits.h"
#include "host/worker/cuda/memory/arena.h"
#include "host/worker/cuda/memory/memory.h"
#include "host/worker/cuda/streams/event.h"
#include "host/worker/cuda/streams/stream.h"
#include "host/worker/cuda/tasks/graph_tasks.h"
#include "host/worker/cuda/tasks/staging.h"
#include "host/worker/driver/device.h"

struct list open_contexts = {&open_contexts, &open_contexts};

static struct context *current;
static unsigned primary_holders[MOST_DEVICES];

CUresult context_enter(struct context *context)
{
    if (context == current)
        return CUDA_SUCCESS;
    CUresult status = backend.cuCtxSetCurrent(context->driver);
    current = status == CUDA_SUCCESS ? context : NULL;
    return status;
}

void context_restore(void)
{
    backend.cuCtxSetCurrent(current ? current->driver : NULL);
}

CUresult context_retain_primary(struct call *call, CUdevice device, CUcontext *primary)
{
    CUresult status = primary_holders[device] ? backend.cuDevicePrimaryCtxRetain(primary, device)
                                              : overhead_create_primary(call, device, primary);
    if (status == CUDA_SUCCESS) {
        primary_holders[device]++;
        session.has_had_context = true;
    }
    return status;
}

void context_release_primary(CUdevice device)
{
    backend.cuDevicePrimaryCtxRelease_v2(device);
    if (--primary_holders[device])
        return;
    /* A library may hold it too, even for good, and so keep its limits and memory. */
    backend.cuDevicePrimaryCtxReset_v2(device);
    context_limits_reset(device);
    overhead_forget_primary(device);
}

static void destroy_context(struct object *object)
{
    /* Users go before what they use. */
    static const enum handle_type order[] = {HANDLE_EXECUTABLE, HANDLE_GRAPH, HANDLE_LIBRARY_OBJECT,
                                             HANDLE_STREAM,     HANDLE_EVENT, HANDLE_MODULE};
    struct context *context = (struct context *)object;
    if (context->meter)
        meter_close(context->meter);
    overhead_close(context->device);
    for (size_t i = 0; i < COUNT_OF(order); i++)
        handles_destroy_all(context, order[i]);
    streams_close(context);
    events_close(context);
    task_sets_close(context);
    charge_force(&context->captured, 0);
    stagings_close(context);
    arena_close(context);
    memory_close(context);
    backend.cuCtxSetCurrent(NULL);
    current = NULL;
    context_release_primary(context->device);
    list_remove(&context->link);
    free(context);
}

static CUresult prepare(struct context *context, uint32_t legacy_stream,
                        struct context_open_reply *reply)
{
    list_init(&context->uncollected);
    list_init(&context->spare_events);
    list_init(&context->open_slabs);
    list_init(&context->stagings);
    list_init(&context->spare_stagings);
    list_init(&context->spare_mirrors);
    list_init(&context->open_task_sets);
    list_init(&context->retired_holds);
    list_append(&open_contexts, &context->link);
    CUresult status = context_enter(context);
    if (status == CUDA_SUCCESS)
        status = device_granularity(context->device, &context->granularity);
    if (status == CUDA_SUCCESS)
        status =
            backend.cuCtxGetStreamPriorityRange(&reply->least_priority, &reply->greatest_priority);
    return status == CUDA_SUCCESS ? streams_open(context, legacy_stream) : status;
}

CUresult handle_context_open(struct call *call, const struct context_open_request *request,
                             struct context_open_reply *reply)
{
    struct context *context = calloc(1, sizeof *context);
    if (!context)
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUresult status = device_get(request->device, &context->device);
    if (status == CUDA_SUCCESS)
        status = context_retain_primary(call, context->device, &context->driver);
    if (status != CUDA_SUCCESS) {
        free(context);
        return status;
    }
    handle_bind(&context->object,
                (struct object){HANDLE_CONTEXT, request->context, context, destroy_context});
    status = prepare(context, request->legacy_stream, reply);
    if (status == CUDA_SUCCESS)
        status = watchdog_start() ? meter_open(request->device, context->driver, &context->meter)
                                  : CUDA_ERROR_OPERATING_SYSTEM;
    overhead_open(context->device);
    if (status != CUDA_SUCCESS)
        handle_destroy(request->context);
    return status;
}

CUresult handle_context_close(struct call *call, const struct context_close_request *request)
{
    if (call->context->jobs)
        return call_fail(call, CUDA_ERROR_ILLEGAL_STATE,
                         "the device was reset while another thread was using it. Stop the other "
                         "threads first.");
    handle_destroy(request->context);
    return CUDA_SUCCESS;
}

CUresult handle_context_synchronize(struct call *call,
                                    const struct context_synchronize_request *request)
{
    (void)request;
    CUresult status = streams_collect(call->context);
    return status == CUDA_SUCCESS ? answer_when_done(call, call->context->collector, NULL) : status;
}
