/* A described library's work in a stream. Each call brings its object's settings with it. */
#include "generated/handlers.h"
#include "host/worker/accounting/library_ram.h"
#include "host/worker/cuda/streams/backlog.h"
#include "host/worker/libraries/arguments.h"
#include "host/worker/libraries/jobs.h"
#include "host/worker/libraries/object.h"

/* Of the latest call that wanted its status. The guest asks before it sends another. */
static struct {
    CUresult refusal; /* the worker's own, before the library was asked */
    struct error explanation;
    int32_t status;
    struct buffer outputs;
} latest;

static CUstream served_stream;

CUstream library_call_stream(void)
{
    return served_stream;
}

static CUresult run(struct call *call, const struct library_call_request *request,
                    struct routine routine, int32_t *status)
{
    const struct described_object *kind = object_kind_of(routine.call);
    struct library_object *object = library_object_for(call, request->object, kind);
    struct named_objects named = {object, NULL};
    if (!object ||
        !library_second_for(call, request->object, request->second, routine.call, &named.second))
        return CUDA_ERROR_INVALID_HANDLE;
    CUstream stream;
    CUresult result = stream_pass_gate(request->stream, &stream);
    if (result != CUDA_SUCCESS)
        return result;

    struct reader reader = {.next = request->arguments.data, .left = request->arguments.size};
    struct settings settings;
    if (kind->setting_count)
        read_fixed(&reader, &settings, settings_size(kind));
    /* The library may see fewer bits of it, and must agree on where the scalars are. */
    if (scalars_are_on_device(kind, &settings))
        settings.words[kind->scalars_word] = 1;
    struct arguments arguments;
    result = arguments_decode(&arguments, call, routine, scalars_are_on_device(kind, &settings),
                              &reader);
    library_objects_lock(named);
    if (result == CUDA_SUCCESS && kind->setting_count)
        result = library_object_configure(object, call, stream, &settings, status);
    if (result == CUDA_SUCCESS && !*status) {
        arguments_give(&arguments, object->handle, library_handle_of(named.second), stream);
        served_stream = stream;
        result = library_serve(call, routine, arguments.words, status);
    }
    library_objects_unlock(named);
    if (result == CUDA_SUCCESS && request->wants_status &&
        !arguments_take_outputs(&arguments, &latest.outputs))
        result = CUDA_ERROR_OUT_OF_MEMORY;
    arguments_free(&arguments);
    return result == CUDA_SUCCESS && *status ? library_find_fault(call) : result;
}

/* A later sync reports it, and has only the driver's statuses to do that with. */
static CUresult fail_later(struct call *call, struct routine routine, int32_t status)
{
    const struct described_statuses *known = &routine.library->description->statuses;
    CUresult result = status == known->unsupported     ? CUDA_ERROR_NOT_SUPPORTED
                      : status == known->invalid       ? CUDA_ERROR_INVALID_VALUE
                      : status == known->out_of_memory ? CUDA_ERROR_OUT_OF_MEMORY
                                                       : CUDA_ERROR_UNKNOWN;
    return call_fail(call, result, "%s failed on the host with %s", routine.call->name,
                     routine.library->status_name(status));
}

CUresult handle_library_call(struct call *call, const struct library_call_request *request)
{
    struct routine routine;
    if (!routine_find(request->library, request->call, &routine) ||
        routine.call->kind != CALL_QUEUED)
        return CUDA_ERROR_NOT_SUPPORTED;
    int32_t status = 0;
    CUresult result = run(call, request, routine, &status);
    if (result == STATUS_MUST_WAIT || status_is_fatal(result))
        return result;
    if (!request->wants_status)
        return status && result == CUDA_SUCCESS ? fail_later(call, routine, status) : result;
    /* The first call of a shape, in which a library loads its kernels, is among these. */
    library_ram_refresh();
    latest.refusal = result;
    latest.explanation = call->explanation;
    latest.status = status;
    return CUDA_SUCCESS;
}

CUresult handle_library_call_in_order(struct call *call,
                                      const struct library_call_in_order_request *r)
{
    return handle_library_call(call, &(struct library_call_request){r->stream, r->object, r->second,
                                                                    r->library, r->call,
                                                                    r->wants_status, r->arguments});
}

CUresult handle_library_status(struct call *call, const struct library_status_request *request,
                               struct library_status_reply *reply)
{
    (void)request;
    *reply =
        (struct library_status_reply){latest.status, {latest.outputs.data, latest.outputs.size}};
    call->explanation = latest.explanation;
    CUresult refusal = latest.refusal;
    /* The next call may fail before it gets to say how. */
    latest.refusal = CUDA_ERROR_UNKNOWN;
    latest.explanation.text[0] = '\0';
    return refusal;
}

static unsigned places_of_call(const struct message *message)
{
    (void)message;
    return PLACES_PER_SIGNAL / 4;
}

/* A captured call is never held, and yet it must follow its object's held ones. */
static enum standing standing_in_order(const struct message *message)
{
    enum standing usual = backlog_usual_standing(message);
    return usual == STANDING_FREE && backlog_changes(message->handles[1]) ? STANDING_PRESSING
                                                                          : usual;
}

ORDERINGS({MESSAGE_LIBRARY_CALL, .continues_batch = true, .changes_object = true,
           .places = places_of_call},
          {MESSAGE_LIBRARY_CALL_IN_ORDER, .continues_batch = true, .changes_object = true,
           .follows_object = true, .places = places_of_call, .standing = standing_in_order},
          {MESSAGE_LIBRARY_STATUS, .standing = backlog_standing_after_change})
