#include "guest/cuda/libraries/forward.h"

#include "guest/core/holds.h"
#include "guest/cuda/connection.h"
#include "guest/cuda/contexts/primary_context.h"
#include "guest/cuda/entry.h"
#include "guest/cuda/libraries/jobs.h"
#include "guest/cuda/libraries/queued.h"
#include "guest/cuda/registered/registered.h"

/* A lookup of the object itself has failed. A stream's bad handle is a failure like any other. */
#define STATUS_NO_OBJECT CUDA_ERROR_NOT_FOUND

static int32_t translate(const struct described_statuses *own, CUresult result, bool was_starting)
{
    switch (result) {
    case STATUS_NO_OBJECT:
        return own->bad_handle;
    case CUDA_ERROR_INVALID_VALUE:
        return own->invalid;
    case CUDA_ERROR_OUT_OF_MEMORY:
        return own->out_of_memory;
    case CUDA_ERROR_NOT_SUPPORTED:
        return own->unsupported;
    case CUDA_ERROR_SHARED_OBJECT_INIT_FAILED:
    case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
        return own->not_started;
    case CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED:
        return was_starting ? own->not_started : own->uncapturable;
    default:
        return was_starting ? own->not_started : own->failed;
    }
}

static CUresult find_place(const struct forwarded *request, bool names_object, struct place *place)
{
    place->object = names_object ? library_object_of(request) : NULL;
    if (names_object && !place->object)
        return STATUS_NO_OBJECT;
    CUresult result = library_second_of(request, &place->second);
    if (result != CUDA_SUCCESS)
        return result;
    const struct library_object *named = place->object ? place->object : place->second;
    if (!named)
        return context_current(&place->context);
    place->context = named->object.context;
    return !place->second || place->second->object.context == place->context
               ? CUDA_SUCCESS
               : CUDA_ERROR_INVALID_VALUE;
}

static CUresult call_host(const struct opened_library *library, const struct place *place,
                          const struct forwarded *request, int32_t *status)
{
    const struct described_call *call = &request->library->calls[request->call];
    if (call->kind == CALL_QUEUED)
        return calls_fault() ? calls_fault() : library_queue(library, place, request, status);
    if (object_kind_of(call) && !place->object)
        return library_create(library, place, request, status);
    return library_ask(library, place, request, status);
}

static CUresult serve(const struct forwarded *request, bool names_object, int32_t *status)
{
    const struct described_call *call = &request->library->calls[request->call];
    struct place place;
    const struct opened_library *library;
    for (;;) {
        CUresult result = find_place(request, names_object, &place);
        if (result != CUDA_SUCCESS)
            return result;
        if (place.object && call->kind == CALL_DESTROY)
            return object_is_of_kind(place.object->kind, object_kind_of(call))
                       ? library_destroy(place.object, status)
                       : STATUS_NO_OBJECT;
        if ((library = library_opened(request->library)))
            break;
        if ((result = library_open(request->library, place.context)) != CUDA_SUCCESS)
            return result;
    }
    if (!request->is_valid)
        return CUDA_ERROR_INVALID_VALUE;
    if (!library_offers(library, call))
        return CUDA_ERROR_NOT_SUPPORTED;
    if (call->kind == CALL_SETTING) {
        library_object_set(place.object, request);
        return CUDA_SUCCESS;
    }
    struct object *held = place.object ? &place.object->object : &place.context->object;
    object_hold(held);
    if (place.second)
        object_hold(&place.second->object);
    CUresult result = call_host(library, &place, request, status);
    if (place.second)
        object_let_go(&place.second->object);
    object_let_go(held);
    return result;
}

/* Like NVML, it connects with no cuInit, so a child of this process may still use the device. */
static int32_t forward_without_context(const struct forwarded *request)
{
    int32_t status = 0;
    CUresult result = request->is_valid ? connection_open() : CUDA_ERROR_INVALID_VALUE;
    if (result == CUDA_SUCCESS)
        result = enter_session();
    if (result == CUDA_SUCCESS)
        result = leave(library_query(request, &status));
    return result == CUDA_SUCCESS ? status : translate(&request->library->statuses, result, true);
}

int32_t library_forward(const struct forwarded *request)
{
    const struct described_statuses *own = &request->library->statuses;
    const struct described_call *call = &request->library->calls[request->call];
    if (call->is_contextless)
        return forward_without_context(request);
    bool names_object = call_has_role(call, ROLE_OBJECT);
    uint64_t context;
    /* A default stream is that of the thread's context, and a new thread has none yet. */
    if (call->kind == CALL_QUEUED && !context_top())
        primary_need_context(&context);
    CUresult result = names_object ? CUDA_SUCCESS : primary_need_context(&context);
    if (result != CUDA_SUCCESS)
        return result == CUDA_ERROR_OUT_OF_MEMORY ? own->out_of_memory : own->not_started;
    if (enter_query() != CUDA_SUCCESS)
        return names_object ? own->bad_handle : own->not_started;
    int32_t status = 0;
    result = leave(serve(request, names_object, &status));
    return result == CUDA_SUCCESS ? status : translate(own, result, !names_object);
}

int32_t library_recall(const struct forwarded *request)
{
    const struct described_statuses *own = &request->library->statuses;
    if (enter_query() != CUDA_SUCCESS)
        return own->bad_handle;
    const struct library_object *object = library_object_of(request);
    if (object)
        library_object_recall(object, request);
    leave(CUDA_SUCCESS);
    return !object ? own->bad_handle : request->is_valid ? 0 : own->invalid;
}

CUresult library_find_on_device(uint64_t *address)
{
    CUresult status = enter_query();
    return status == CUDA_SUCCESS ? leave(pinned_find_on_device(address)) : status;
}

const struct device_info *library_object_device(const void *handle)
{
    if (enter_query() != CUDA_SUCCESS)
        return NULL;
    const struct object *object = object_find(handle, HANDLE_LIBRARY_OBJECT);
    const struct device_info *device = object && object->context ? object->context->device : NULL;
    leave(CUDA_SUCCESS);
    return device;
}
