#include "guest/core/context.h"

#include <stdlib.h>

#include "generated/remote.h"
#include "guest/core/capture.h"
#include "guest/cuda/contexts/device.h"
#include "guest/cuda/entry.h"
#include "guest/cuda/memory/memory.h"
#include "guest/cuda/pinned/pinned.h"
#include "guest/cuda/pools/pool.h"
#include "guest/cuda/streams/host_tasks.h"

static struct context *opened; /* every one that has ever been open */
static uint64_t openings;

/* A context on a thread's stack, whose top is the thread's current context. */
struct frame {
    struct context *context;
    struct frame *below;
};

/* The lowest frame takes no memory, so that setting a context cannot fail. */
static _Thread_local struct frame bottom, *top;
static pthread_key_t thread_exit;

struct context *context_top(void)
{
    return top ? top->context : NULL;
}

static void pop(void)
{
    struct frame *frame = top;
    top = frame->below;
    frame->context->frames--;
    if (frame != &bottom)
        free(frame);
}

static void empty_stack(void *unused)
{
    (void)unused;
    while (top)
        pop();
}

static bool push(struct context *context)
{
    struct frame *frame = top ? malloc(sizeof *frame) : &bottom;
    if (!frame)
        return false;
    static bool has_key;
    has_key = has_key || pthread_key_create(&thread_exit, empty_stack) == 0;
    if (has_key)
        pthread_setspecific(thread_exit, &bottom);
    *frame = (struct frame){context, top};
    top = frame;
    context->frames++;
    return true;
}

void context_set_top(struct context *context)
{
    if (top && context) {
        top->context->frames--;
        top->context = context;
        context->frames++;
    } else if (top) {
        pop();
    } else if (context) {
        push(context);
    }
}

CUresult context_current(struct context **context)
{
    *context = context_top();
    if (!*context)
        return CUDA_ERROR_INVALID_CONTEXT;
    return (*context)->opening ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult context_find(CUcontext handle, struct context **context)
{
    if (!handle)
        return context_current(context);
    *context = object_find(handle, HANDLE_CONTEXT);
    return *context && (*context)->opening ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

bool context_flags_are_valid(unsigned flags)
{
    unsigned waiting = flags & CU_CTX_SCHED_MASK;
    return !(flags & ~CU_CTX_FLAGS_MASK) && !(waiting & (waiting - 1));
}

CUresult context_set_flags(struct context *context, unsigned flags)
{
    bool starts_synchronizing = context->opening && flags & ~context->flags & CU_CTX_SYNC_MEMOPS;
    CUresult status = starts_synchronizing ? capture_check_context_wait(context) : CUDA_SUCCESS;
    if (status != CUDA_SUCCESS)
        flags &= ~CU_CTX_SYNC_MEMOPS;
    context->flags = (context->flags & CU_CTX_MAP_HOST) | (flags & ~CU_CTX_MAP_HOST);
    return status;
}

CUresult context_create(CUdevice ordinal, struct context **created)
{
    const struct device_info *device = device_find(ordinal);
    if (!device)
        return CUDA_ERROR_INVALID_DEVICE;
    struct context *context = object_create(HANDLE_CONTEXT, sizeof *context, NULL);
    if (!context)
        return CUDA_ERROR_OUT_OF_MEMORY;
    context->ordinal = ordinal;
    context->device = device;
    list_init(&context->blocking_streams);
    *created = context;
    return CUDA_SUCCESS;
}

CUresult context_open(struct context *context)
{
    if (context->opening)
        return CUDA_SUCCESS;
    struct stream *legacy = object_create(HANDLE_STREAM, sizeof *legacy, context);
    if (!legacy)
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct context_open_reply reply;
    CUresult status =
        remote_context_open(&(struct context_open_request){context->object.id, legacy->object.id,
                                                           context->device->host_ordinal},
                            &reply);
    if (!object_keep_if(&legacy->object, status))
        return status;
    if (!context->legacy_stream) {
        context->next = opened;
        opened = context;
    }
    context->legacy_stream = legacy;
    context->least_priority = reply.least_priority;
    context->greatest_priority = reply.greatest_priority;
    context->opening = ++openings;
    return CUDA_SUCCESS;
}

CUresult context_drain(struct context *context)
{
    uint64_t submitted = context->submitted;
    if (!context->opening ||
        (submitted <= context->settled && shortcut_is_on(SHORTCUT_LOCAL_ANSWERS)))
        return CUDA_SUCCESS;
    struct ticket ticket;
    start_context_synchronize(&ticket, &(struct context_synchronize_request){context->object.id});
    CUresult status = call_finish_unlocked(&ticket);
    if (status == CUDA_SUCCESS)
        context->settled = max_u64(context->settled, submitted);
    return status;
}

CUresult contexts_drain_all(void)
{
    CUresult status = CUDA_SUCCESS;
    for (struct context *each = opened; each && status == CUDA_SUCCESS; each = each->next)
        status = context_drain(each);
    return status;
}

CUresult context_await_creation(struct context *context, struct object *object,
                                struct ticket *ticket)
{
    uint64_t opening = context->opening;
    CUresult status = call_finish_unlocked(ticket);
    object->context = context;
    return context->opening == opening ? status : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult context_close(struct context *context)
{
    CUresult status = context_drain(context);
    if (status != CUDA_SUCCESS || !context->opening)
        return status;
    captures_abandon(context, NULL);
    pools_leave_context(context);
    pinned_unregister_all(context);
    status = remote_context_close(&(struct context_close_request){context->object.id});
    if (status != CUDA_SUCCESS)
        return status;
    context->opening = 0;
    context->cache_config = CU_FUNC_CACHE_PREFER_NONE;
    objects_destroy_all(context);
    memory_forget_context(context);
    pinned_forget_context(context);
    tasks_forget_context(context);
    return CUDA_SUCCESS;
}

CUresult query_cuCtxSetCurrent(CUcontext handle)
{
    struct context *context = object_find(handle, HANDLE_CONTEXT);
    if (handle && !context)
        return CUDA_ERROR_INVALID_CONTEXT;
    context_set_top(context);
    return CUDA_SUCCESS;
}

CUresult query_cuCtxGetCurrent(CUcontext *handle)
{
    if (!handle)
        return CUDA_ERROR_INVALID_VALUE;
    *handle = context_top() ? context_top()->object.handle : NULL;
    return CUDA_SUCCESS;
}

CUresult query_cuCtxPushCurrent_v2(CUcontext handle)
{
    struct context *context = object_find(handle, HANDLE_CONTEXT);
    if (!context)
        return handle ? CUDA_ERROR_INVALID_CONTEXT : CUDA_ERROR_INVALID_VALUE;
    return push(context) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult query_cuCtxPopCurrent_v2(CUcontext *handle)
{
    if (!context_top())
        return CUDA_ERROR_INVALID_CONTEXT;
    if (handle)
        *handle = context_top()->object.handle;
    pop();
    return CUDA_SUCCESS;
}

CUresult query_cuCtxGetDevice(CUdevice *device)
{
    if (!device)
        return CUDA_ERROR_INVALID_VALUE;
    if (!context_top())
        return CUDA_ERROR_INVALID_CONTEXT;
    *device = context_top()->ordinal;
    return CUDA_SUCCESS;
}

CUresult query_cuCtxGetDevice_v2(CUdevice *device, CUcontext handle)
{
    struct context *context;
    CUresult status = device ? context_find(handle, &context) : CUDA_ERROR_INVALID_VALUE;
    if (status == CUDA_SUCCESS)
        *device = context->ordinal;
    return status;
}

CUresult api_cuCtxSynchronize_v2(CUcontext handle)
{
    struct context *context;
    CUresult status = context_find(handle, &context);
    if (status == CUDA_SUCCESS)
        status = capture_check_context_wait(context);
    if (status != CUDA_SUCCESS)
        return status;
    status = context_drain(context);
    pools_release_excess(NULL);
    return with_queued_failure(status);
}

CUresult api_cuCtxSynchronize(void)
{
    return api_cuCtxSynchronize_v2(NULL);
}

CUresult api_cuCtxCreate_v2(CUcontext *handle, unsigned flags, CUdevice device)
{
    if (!handle || !context_flags_are_valid(flags))
        return CUDA_ERROR_INVALID_VALUE;
    struct context *context;
    CUresult status = context_create(device, &context);
    if (status != CUDA_SUCCESS)
        return status;
    context->flags = flags;
    status = context_open(context);
    *handle = object_keep_if(&context->object, status);
    return status == CUDA_SUCCESS ? query_cuCtxPushCurrent_v2(*handle) : status;
}

CUresult api_cuCtxCreate_v3(CUcontext *handle, CUexecAffinityParam *affinities, int count,
                            unsigned flags, CUdevice device)
{
    return affinities && count > 0 ? CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY
                                   : api_cuCtxCreate_v2(handle, flags, device);
}

CUresult api_cuCtxCreate_v4(CUcontext *handle, CUctxCreateParams *parameters, unsigned flags,
                            CUdevice device)
{
    CUctxCreateParams given = parameters ? *parameters : (CUctxCreateParams){0};
    if (!given.execAffinityParams != !given.numExecAffinityParams ||
        (given.cigParams && !given.execAffinityParams && !given.cigParams->sharedData))
        return CUDA_ERROR_INVALID_VALUE;
    return given.cigParams ? CUDA_ERROR_NOT_SUPPORTED
                           : api_cuCtxCreate_v3(handle, given.execAffinityParams,
                                                given.numExecAffinityParams, flags, device);
}

CUresult api_cuCtxDestroy_v2(CUcontext handle)
{
    struct context *context;
    CUresult status = handle ? context_find(handle, &context) : CUDA_ERROR_INVALID_VALUE;
    if (status == CUDA_SUCCESS)
        status = context->is_primary ? CUDA_ERROR_INVALID_CONTEXT : context_close(context);
    if (status == CUDA_SUCCESS && context == context_top())
        pop();
    return status;
}

/* Programs that look names up with dlsym get these first forms. */
CUresult api_cuCtxCreate(CUcontext *handle, unsigned flags, CUdevice device)
{
    return api_cuCtxCreate_v2(handle, flags, device);
}

CUresult api_cuCtxDestroy(CUcontext handle)
{
    return api_cuCtxDestroy_v2(handle);
}

CUresult query_cuCtxPushCurrent(CUcontext handle)
{
    /* This form dates from when a context could be on only one stack, once. */
    const struct context *context = object_find(handle, HANDLE_CONTEXT);
    return context && context->frames ? CUDA_ERROR_INVALID_CONTEXT
                                      : query_cuCtxPushCurrent_v2(handle);
}

CUresult query_cuCtxPopCurrent(CUcontext *handle)
{
    /* This form leaves a primary context where it is, unless that has exactly one holder. */
    const struct context *context = context_top();
    bool stays = context && context->is_primary &&
                 (!context->opening || context->references + context->held_by_runtime != 1);
    return stays ? CUDA_SUCCESS : query_cuCtxPopCurrent_v2(handle);
}
