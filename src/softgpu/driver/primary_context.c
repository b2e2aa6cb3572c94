/* The calls that act on all that a context owns: they start it, wait for it and reset it. */
#include "softgpu/driver/core/console.h"
#include "softgpu/driver/core/limits.h"
#include "softgpu/driver/core/usage.h"
#include "softgpu/driver/memory/pinned.h"
#include "softgpu/driver/order/capture.h"

static CUresult retain(struct device *device, CUcontext *handle)
{
    struct context *context = context_of(device);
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
        usage_note_context(device->ordinal, true);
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
    context_stop(context, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    queues_drain(context);
    console_flush(context->device);
    handle_close_all(context);
    queue_close(context->legacy);
    pinned_release_all(context);
    usage_note_context(context->device->ordinal, false);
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
    return driver_unlock(reset(context_of(device)));
}

CUresult cuDevicePrimaryCtxRelease(CUdevice ordinal)
{
    struct device *device;
    CUresult result = device_find(ordinal, &device);
    if (result)
        return result;
    driver_lock();
    return driver_unlock(release(context_of(device)));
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
    return driver_unlock(context_flush_console(synchronize()));
}
