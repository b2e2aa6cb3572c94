#include "softgpu/driver/core/context.h"

#include "softgpu/driver/core/console.h"
#include "softgpu/driver/core/log.h"
#include "softgpu/driver/core/usage.h"
#include "softgpu/driver/memory/memory.h"
#include "softgpu/driver/order/capture.h"
#include "softgpu/driver/order/queue.h"

static struct context contexts[MOST_SOFTWARE_DEVICES];
static _Thread_local struct context *current;

CUresult context_current(struct context **context)
{
    CUresult result = driver_ready();
    if (result)
        return result;
    if (!current) {
        refuse(CUDA_ERROR_INVALID_CONTEXT, "this thread has no context. Call cuCtxSetCurrent");
        return CUDA_ERROR_INVALID_CONTEXT;
    }
    *context = current;
    return current->active ? current->fault : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult context_object(const struct handle_kind *kind, const void *handle, void **object)
{
    struct context *context;
    CUresult result = context_current(&context);
    if (result)
        return result;
    *object = handle_find(kind, context, handle);
    if (*object)
        return CUDA_SUCCESS;
    return kind->refused_as_value ? CUDA_ERROR_INVALID_VALUE : CUDA_ERROR_INVALID_HANDLE;
}

CUresult context_destroy_object(const struct handle_kind *kind, const void *handle)
{
    void *object;
    driver_lock();
    CUresult result = context_object(kind, handle, &object);
    if (!result)
        handle_close(handle);
    return driver_unlock(result);
}

static void stop(struct context *context, CUresult fault)
{
    context->fault = fault;
    context->stopped = true;
    driver_ring_all();
}

void context_fault(struct context *context, CUresult fault, const struct error *error)
{
    /* A second faulting command must not finish, as if well, while the first is being logged. */
    static pthread_mutex_t reporting = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&reporting);
    if (!context->stopped) {
        log_failure(error);
        console_flush(context);
        driver_lock();
        stop(context, fault);
        driver_unlock(CUDA_SUCCESS);
    }
    pthread_mutex_unlock(&reporting);
}

void contexts_drain(void)
{
    for (int i = 0; i < device_count; i++)
        if (contexts[i].device)
            queues_drain(&contexts[i]);
}

static CUresult retain(struct device *device, CUcontext *handle)
{
    struct context *context = &contexts[device->ordinal];
    if (!context->device) {
        context->device = device;
        list_init(&context->busy_streams);
        list_init(&context->unfollowed);
        list_init(&context->captures);
        pthread_mutex_init(&context->calling_host, NULL);
    }
    while (context->closing)
        driver_wait(driver_new_bell());
    if (!context->active) {
        context->legacy = queue_create(context, true);
        if (!context->legacy)
            return CUDA_ERROR_OUT_OF_MEMORY;
        context->fault = CUDA_SUCCESS;
        context->stopped = false;
        context->active = true;
        limits_reset(context);
        usage_note_context(device, true);
    }
    context->retains++;
    *handle = (CUcontext)context;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *handle, CUdevice ordinal)
{
    struct device *device;
    CUresult result = device_find(ordinal, &device);
    if (result)
        return result;
    if (!handle)
        return CUDA_ERROR_INVALID_VALUE;
    driver_lock();
    return driver_unlock(retain(device, handle));
}

/* Those who have retained it still have, and the next to do so gets it anew. */
static CUresult reset(struct context *context)
{
    if (!context->active)
        return CUDA_SUCCESS;
    context->active = false;
    context->closing = true;
    stop(context, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    queues_drain(context);
    console_flush(context);
    handle_close_all(context);
    queue_close(context->legacy);
    pinned_release_all(context);
    usage_note_context(context->device, false);
    context->closing = false;
    driver_ring_all();
    return CUDA_SUCCESS;
}

static CUresult release(struct context *context)
{
    if (!context->retains)
        return CUDA_ERROR_INVALID_CONTEXT;
    return --context->retains ? CUDA_SUCCESS : reset(context);
}

CUresult cuDevicePrimaryCtxReset(CUdevice ordinal)
{
    struct device *device;
    CUresult result = device_find(ordinal, &device);
    if (result)
        return result;
    driver_lock();
    return driver_unlock(reset(&contexts[device->ordinal]));
}

CUresult cuDevicePrimaryCtxRelease(CUdevice ordinal)
{
    struct device *device;
    CUresult result = device_find(ordinal, &device);
    if (result)
        return result;
    driver_lock();
    return driver_unlock(release(&contexts[device->ordinal]));
}

CUresult cuCtxSetCurrent(CUcontext handle)
{
    CUresult result = driver_ready();
    if (result)
        return result;
    bool known = !handle;
    for (int i = 0; i < device_count; i++)
        known |= handle == (CUcontext)&contexts[i];
    if (!known)
        return CUDA_ERROR_INVALID_CONTEXT;
    current = (struct context *)handle;
    return CUDA_SUCCESS;
}

static CUresult synchronize(void)
{
    struct context *context;
    CUresult result = context_current(&context);
    if (result)
        return result;
    result = capture_check_context_wait(context);
    return result ? result : queues_wait(context);
}

CUresult cuCtxSynchronize(void)
{
    driver_lock();
    return driver_unlock(console_flush_current(synchronize()));
}
