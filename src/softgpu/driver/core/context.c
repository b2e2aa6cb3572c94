#include "softgpu/driver/core/context.h"

#include "softgpu/driver/core/console.h"
#include "softgpu/driver/core/log.h"

static struct context contexts[MOST_SOFTWARE_DEVICES];
static _Thread_local struct context *current;

struct context *context_of(const struct device *device)
{
    return &contexts[device->ordinal];
}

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

void context_stop(struct context *context, CUresult fault)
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
        console_flush(context->device);
        driver_lock();
        context_stop(context, fault);
        driver_unlock(CUDA_SUCCESS);
    }
    pthread_mutex_unlock(&reporting);
}

CUresult context_flush_console(CUresult result)
{
    struct context *context;
    if (!result && !context_current(&context))
        console_flush(context->device);
    return result;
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
