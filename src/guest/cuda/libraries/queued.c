#include "guest/cuda/libraries/queued.h"

#include <stdlib.h>

#include "generated/remote.h"
#include "guest/core/capture.h"
#include "guest/core/order.h"
#include "guest/cuda/copies/bulk_copy.h"
#include "guest/cuda/libraries/arguments.h"

/* Results for the host pass through device slots, taken in turn as threads may share a handle. */
enum {
    RESULT_SLOTS = 256
};

static CUstream stream_of(const struct library_object *object, const struct forwarded *request)
{
    int place = parameter_with_role(&request->library->calls[request->call], ROLE_STREAM);
    return place < 0 ? object->stream : (CUstream)request->words[place];
}

static CUresult hear_status(uint32_t object, const struct arguments *arguments, int32_t *status)
{
    void *outputs = malloc(max_u64(arguments->output_size, 1));
    if (!outputs)
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct library_status_reply reply = {.outputs = {outputs, arguments->output_size}};
    struct ticket ticket;
    start_library_status(&ticket, &(struct library_status_request){object}, &reply);
    CUresult result = call_finish_unlocked(&ticket);
    if (result == CUDA_SUCCESS) {
        *status = reply.status;
        result = arguments_take_outputs(arguments, reply.outputs, !reply.status);
    }
    free(outputs);
    return result;
}

static CUresult encode(const struct library_object *object, const struct arguments *arguments,
                       struct bytes *encoded)
{
    static struct buffer bytes;
    const struct described_object *kind = object_kind_of(arguments->call);
    struct settings settings;
    struct bytes head = {"", 0};
    if (kind->setting_count) {
        CUresult status = library_object_encode(object, arguments->request->library, &settings);
        if (status != CUDA_SUCCESS)
            return status;
        if (arguments->device_scalars && !settings.words[kind->scalars_word])
            settings.words[kind->scalars_word] = 1;
        head = (struct bytes){&settings, settings_size(kind)};
    }
    CUresult status = arguments_encode(arguments, head, &bytes);
    *encoded = (struct bytes){bytes.data, bytes.size};
    return status;
}

static CUresult send_call(const struct opened_library *library, const struct place *place,
                          const struct arguments *arguments, int32_t *status)
{
    const struct library_object *object = place->object;
    const struct described_object *kind = object_kind_of(arguments->call);
    struct library_call_request r = {
        .object = object->object.id,
        .second = (place->second ? place->second : object)->object.id,
        .library = library->number,
        .call = arguments->request->call,
        .wants_status = arguments->is_doubtful || arguments->has_outputs ||
                        (kind->setting_count && object->doubtful_settings),
    };
    struct stream *stream;
    CUresult result = encode(object, arguments, &r.arguments);
    if (result == CUDA_SUCCESS)
        result = order_submit(stream_of(object, arguments->request), WORK_OBSERVABLE, &stream);
    if (result != CUDA_SUCCESS)
        return result;
    if (stream->object.context != object->object.context)
        return CUDA_ERROR_INVALID_CONTEXT;
    r.stream = stream->object.id;
    result =
        kind->is_ordered
            ? remote_library_call_in_order(&(struct library_call_in_order_request){
                  r.stream, r.object, r.second, r.library, r.call, r.wants_status, r.arguments})
            : remote_library_call(&r);
    return result == CUDA_SUCCESS && r.wants_status ? hear_status(r.object, arguments, status)
                                                    : result;
}

static CUresult allocate_result_slots(struct library_object *object)
{
    uint32_t context = object->object.context->object.id;
    struct memory_allocate_reply reply = {0};
    CUresult status = remote_memory_allocate(
        &(struct memory_allocate_request){context, RESULT_SLOTS * LARGEST_RESULT}, &reply);
    if (status != CUDA_SUCCESS)
        return status;
    /* Another thread may have done the same meanwhile. */
    if (object->result_slots)
        return remote_memory_free(&(struct memory_free_request){context, reply.address});
    object->result_slots = reply.address;
    return CUDA_SUCCESS;
}

/* Like any wait for a stream, it cannot be captured. */
static CUresult await_result(const struct opened_library *library, const struct place *place,
                             struct arguments *arguments, int index, int32_t *status)
{
    struct library_object *object = place->object;
    const struct forwarded *request = arguments->request;
    uint64_t size = parameter_size(&parameters_of(arguments->call)[index], arguments->spans[index]);
    struct rows host = rows_packed(request->words[index], size, 1);
    if (!size || size > LARGEST_RESULT)
        return CUDA_ERROR_NOT_SUPPORTED;
    if (request->is_empty) {
        memset((void *)host.address, 0, size);
        return CUDA_SUCCESS;
    }
    CUstream handle = stream_of(object, request);
    struct stream *stream;
    CUresult result = stream_find(handle, &stream);
    if (result == CUDA_SUCCESS)
        result = capture_check_stream_wait(stream);
    if (result == CUDA_SUCCESS && !object->result_slots)
        result = allocate_result_slots(object);
    if (result != CUDA_SUCCESS)
        return result;
    uint64_t slot = object->result_slots + object->results_taken++ % RESULT_SLOTS * LARGEST_RESULT;
    request->words[index] = slot;
    result = arguments_check(arguments, request, true);
    if (result == CUDA_SUCCESS)
        result = send_call(library, place, arguments, status);
    if (result == CUDA_SUCCESS && !*status)
        result = capture_check_unsafe_call();
    if (result != CUDA_SUCCESS || *status)
        return result;
    struct rows device = rows_packed(slot, size, 1);
    return bulk_copy(handle, &device, &host, false);
}

CUresult library_queue(const struct opened_library *library, const struct place *place,
                       const struct forwarded *request, int32_t *status)
{
    const struct described_call *call = &request->library->calls[request->call];
    struct arguments arguments;
    CUresult result = arguments_check(
        &arguments, request, scalars_are_on_device(object_kind_of(call), &place->object->settings));
    if (result != CUDA_SUCCESS)
        return result;
    int index = arguments.has_outputs && !arguments.device_scalars
                    ? parameter_with_role(call, ROLE_RESULT)
                    : -1;
    return index < 0 ? send_call(library, place, &arguments, status)
                     : await_result(library, place, &arguments, index, status);
}
