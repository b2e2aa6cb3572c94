#include "guest/cuda/libraries/jobs.h"

#include <stdio.h>
#include <stdlib.h>

#include "generated/remote.h"
#include "guest/core/capture.h"
#include "guest/core/holds.h"
#include "guest/core/session.h"
#include "guest/cuda/libraries/answers.h"
#include "guest/cuda/libraries/arguments.h"
#include "guest/cuda/pools/pool.h"

/* What an answer depends on besides the arguments, which follow it. */
struct subject {
    uint32_t library, call, device;
};

struct job {
    struct arguments arguments;
    struct buffer question;
    struct library_job_request request;
    struct library_job_reply reply;
    struct ticket ticket;
};

/* End it whatever this returns. */
static CUresult job_begin(struct job *job, const struct opened_library *library,
                          const struct context *context, const struct forwarded *request)
{
    struct subject subject = {library->number, request->call, context->device->host_ordinal};
    job->question = (struct buffer){0};
    job->reply = (struct library_job_reply){0};
    CUresult status = arguments_check(&job->arguments, request, false);
    if (status != CUDA_SUCCESS)
        return status;
    status =
        arguments_encode(&job->arguments, (struct bytes){&subject, sizeof subject}, &job->question);
    if (status != CUDA_SUCCESS)
        return status;
    job->request = (struct library_job_request){
        context->object.id, library->number, request->call,
        .arguments = {job->question.data + sizeof subject, job->question.size - sizeof subject}};
    return status;
}

static CUresult make_room_for_outputs(struct job *job)
{
    size_t size = job->arguments.output_size;
    job->reply.outputs = (struct bytes){malloc(max_u64(size, 1)), size};
    return job->reply.outputs.data ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult job_send(struct job *job, uint32_t object, const struct library_object *second)
{
    CUresult result = make_room_for_outputs(job);
    if (result != CUDA_SUCCESS)
        return result;
    job->request.object = object;
    job->request.second = second ? second->object.id : object;
    start_library_job(&job->ticket, &job->request, &job->reply);
    return CUDA_SUCCESS;
}

static CUresult job_end(struct job *job, CUresult result, struct answer answer, int32_t *status)
{
    if (result == CUDA_SUCCESS) {
        *status = answer.status;
        result = arguments_take_outputs(&job->arguments, answer.outputs, !answer.status);
    }
    buffer_free(&job->question);
    free((void *)job->reply.outputs.data);
    return result;
}

/* A lack of memory, or a failure of the device, may pass. */
static bool is_lasting(const struct described_library *library, int32_t status)
{
    return !status || status == library->statuses.invalid ||
           status == library->statuses.unsupported;
}

CUresult library_ask(const struct opened_library *library, const struct place *place,
                     const struct forwarded *request, int32_t *status)
{
    struct job job;
    struct answer answer = {0};
    CUresult result = job_begin(&job, library, place->context, request);
    struct bytes question = {job.question.data, job.question.size};
    bool is_cached = job.arguments.call->is_cached && shortcut_is_on(SHORTCUT_LOCAL_ANSWERS);
    if (result != CUDA_SUCCESS || (is_cached && answers_recall(question, &answer)))
        return job_end(&job, result, answer, status);
    result = job_send(&job, place->object ? place->object->object.id : 0, place->second);
    if (result == CUDA_SUCCESS)
        result = call_finish_unlocked(&job.ticket);
    answer = (struct answer){job.reply.status, job.reply.outputs};
    if (result == CUDA_SUCCESS && is_cached && is_lasting(request->library, answer.status))
        answers_keep(question, answer);
    return job_end(&job, result, answer, status);
}

CUresult library_query(const struct forwarded *request, int32_t *status)
{
    const struct described_library *library = request->library;
    struct job job = {0};
    CUresult result = arguments_check(&job.arguments, request, false);
    if (result == CUDA_SUCCESS)
        result = arguments_encode(&job.arguments, (struct bytes){"", 0}, &job.question);
    if (result == CUDA_SUCCESS)
        result = make_room_for_outputs(&job);
    struct library_query_reply reply = {.outputs = job.reply.outputs};
    if (result == CUDA_SUCCESS) {
        struct library_query_request query = {"", library->version, library->digest, request->call,
                                              .arguments = {job.question.data, job.question.size}};
        snprintf(query.name, sizeof query.name, "%s", library->name);
        start_library_query(&job.ticket, &query, &reply);
        result = call_finish_unlocked(&job.ticket);
    }
    return job_end(&job, result, (struct answer){reply.status, reply.outputs}, status);
}

CUresult library_create(const struct opened_library *library, const struct place *place,
                        const struct forwarded *request, int32_t *status)
{
    struct job job;
    CUresult result = job_begin(&job, library, place->context, request);
    /* A library allocates memory for each of its objects. */
    if (result == CUDA_SUCCESS && !object_kind_of(job.arguments.call)->is_capturable)
        result = capture_check_unsafe_call();
    struct library_object *object =
        result == CUDA_SUCCESS
            ? object_create(HANDLE_LIBRARY_OBJECT, sizeof *object, place->context)
            : NULL;
    if (!object)
        return job_end(&job, result == CUDA_SUCCESS ? CUDA_ERROR_OUT_OF_MEMORY : result,
                       (struct answer){0}, status);
    library_object_begin(object, request);
    bool has_offered = pools_offer_memory();
    result = job_send(&job, object->object.id, place->second);
    if (result == CUDA_SUCCESS)
        result = call_finish_unlocked(&job.ticket);
    if (job.reply.outputs.data && pools_give_way(result, has_offered))
        result = remote_library_job(&job.request, &job.reply);
    void **handle = (void **)request->words[parameter_with_role(job.arguments.call, ROLE_NEW)];
    *handle = object_keep_if(&object->object, job.reply.status ? CUDA_ERROR_UNKNOWN : result);
    return job_end(&job, result, (struct answer){job.reply.status, job.reply.outputs}, status);
}

CUresult library_destroy(struct library_object *object, int32_t *status)
{
    const struct context *context = object->object.context;
    /* A library waits for the device, which spoils a capture, and goes on regardless. */
    if (!object->kind->is_capturable)
        capture_check_context_wait(context);
    object_withdraw(&object->object);
    if (object->result_slots)
        remote_memory_free(&(struct memory_free_request){context->object.id, object->result_slots});
    struct library_destroy_reply reply = {0};
    struct ticket ticket;
    start_library_destroy(&ticket, &(struct library_destroy_request){object->object.id}, &reply);
    CUresult result = call_finish_holding(&ticket, &object->object);
    object_destroy(&object->object);
    *status = reply.status;
    /* An object can be destroyed after a fault. */
    return calls_fault() == CUDA_SUCCESS ? result : CUDA_SUCCESS;
}
