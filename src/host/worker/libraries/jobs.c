/* A described library's slow calls, each on a thread: queries, and making and ending objects. */
#include "host/worker/libraries/jobs.h"

#include <stdlib.h>

#include "generated/handlers.h"
#include "host/worker/accounting/library_ram.h"
#include "host/worker/accounting/overhead.h"
#include "host/worker/core/context.h"
#include "host/worker/core/job.h"
#include "host/worker/core/session.h"
#include "host/worker/cuda/streams/backlog.h"
#include "host/worker/libraries/arguments.h"
#include "host/worker/libraries/object.h"

#define MOST_HOST_BYTES_IN_JOBS (32 * MIB)

struct library_job {
    struct job job;
    struct routine routine;
    uint32_t new_id;
    struct named_objects named;
    struct hold *holds[2]; /* of those */
    int32_t status;
    struct arguments arguments;
};

static size_t host_bytes;
static _Thread_local struct call *served;

struct call *library_job_call(void)
{
    return served;
}

CUresult library_serve(struct call *call, struct routine routine, const uint64_t *words,
                       int32_t *status)
{
    struct error refusal;
    backend_take_refusal(&refusal); /* an earlier call's */
    served = call;
    *status = routine_run(routine, words);
    served = NULL;
    const struct described_statuses *known = &routine.library->description->statuses;
    if (*status == known->unsupported && !call->explanation.text[0] &&
        backend_take_refusal(&refusal))
        call_fail(call, CUDA_ERROR_NOT_SUPPORTED, "%s.", refusal.text);
    if (!*status || !call->explanation.text[0])
        return CUDA_SUCCESS;
    return *status == known->out_of_memory ? CUDA_ERROR_OUT_OF_MEMORY
           : *status == known->unsupported ? CUDA_ERROR_NOT_SUPPORTED
                                           : CUDA_SUCCESS;
}

static CUresult run(struct job *base)
{
    struct library_job *job = (struct library_job *)base;
    const char *title = job->routine.library->description->title;
    CUresult result = library_ram_check(&base->call, title);
    if (result != CUDA_SUCCESS)
        return result;
    library_objects_lock(job->named);
    result = library_serve(&base->call, job->routine, job->arguments.words, &job->status);
    library_objects_unlock(job->named);
    if (result != CUDA_SUCCESS)
        return result;
    if (!job->status && call_has_role(job->routine.call, ROLE_NEW))
        return library_object_admit(&base->call, job->routine, job->arguments.made);
    library_ram_update();
    return CUDA_SUCCESS;
}

static void let_go(struct library_job *job)
{
    arguments_free(&job->arguments);
    for (size_t i = 0; i < COUNT_OF(job->holds); i++)
        if (job->holds[i])
            hold_release(job->holds[i]);
}

static CUresult finish(struct job *base, CUresult result)
{
    /* The reply is sent before another job finishes. */
    static struct buffer outputs;
    struct library_job *job = (struct library_job *)base;
    struct call *call = &base->call;
    if (result == CUDA_SUCCESS && job->status && call->context)
        result = library_find_fault(call);
    else if (result == CUDA_SUCCESS && call_has_role(job->routine.call, ROLE_NEW))
        result = library_object_adopt(call, job->new_id, job->routine, job->arguments.made);
    if (result == CUDA_SUCCESS && !arguments_take_outputs(&job->arguments, &outputs))
        session_end("out of memory for a library's answer");
    encode_library_job_reply(
        call_begin_reply(call),
        &(struct library_job_reply){job->status, {outputs.data, outputs.size}});
    host_bytes -= job->arguments.host_size + sizeof *job;
    let_go(job);
    return result;
}

static CUresult prepare(struct library_job *job, struct call *call,
                        const struct library_job_request *request)
{
    const struct described_call *described = job->routine.call;
    struct reader reader = {.next = request->arguments.data, .left = request->arguments.size};
    CUresult status = arguments_decode(&job->arguments, call, job->routine, false, &reader);
    if (status != CUDA_SUCCESS)
        return status;
    if (host_bytes + job->arguments.host_size > MOST_HOST_BYTES_IN_JOBS)
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (!object_kind_of(described))
        return CUDA_SUCCESS;
    if (!library_second_for(call, request->object, request->second, described, &job->named.second))
        return CUDA_ERROR_INVALID_HANDLE;
    uint64_t second = library_handle_of(job->named.second);
    if (job->named.second && !(job->holds[1] = handle_hold(request->second)))
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (call_has_role(described, ROLE_NEW)) {
        arguments_give(&job->arguments, 0, second, NULL);
        /* What could not be destroyed is not made. */
        struct routine destructor;
        job->new_id = request->object;
        return routine_find(request->library, object_kind_of(described)->destroy, &destructor)
                   ? CUDA_SUCCESS
                   : CUDA_ERROR_NOT_SUPPORTED;
    }
    job->named.first = library_object_for(call, request->object, object_kind_of(described));
    if (!job->named.first)
        return CUDA_ERROR_INVALID_HANDLE;
    arguments_give(&job->arguments, job->named.first->handle, second, NULL);
    job->holds[0] = handle_hold(request->object);
    return job->holds[0] ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult start(struct call *call, const struct job_kind *kind, struct routine routine,
                      const struct library_job_request *request)
{
    struct library_job *job = calloc(1, sizeof *job);
    if (!job)
        return CUDA_ERROR_OUT_OF_MEMORY;
    job->routine = routine;
    CUresult status = prepare(job, call, request);
    if (status != CUDA_SUCCESS) {
        let_go(job);
        free(job);
        return status;
    }
    host_bytes += job->arguments.host_size + sizeof *job;
    return job_start(&job->job, kind, call);
}

CUresult handle_library_job(struct call *call, const struct library_job_request *request,
                            struct library_job_reply *reply)
{
    (void)reply;
    static const struct job_kind kind = {.run = run, .finish = finish};
    struct routine routine;
    if (!routine_find(request->library, request->call, &routine) || routine.call->kind != CALL_JOB)
        return CUDA_ERROR_NOT_SUPPORTED;
    return start(call, &kind, routine, request);
}

static CUresult run_query(struct job *base)
{
    struct library_job *job = (struct library_job *)base;
    struct library *library = (struct library *)job->routine.library;
    if (!library_load(library, &base->call.explanation))
        return CUDA_ERROR_SHARED_OBJECT_INIT_FAILED;
    const char *lacking = call_lacks(library->description, job->routine.call, library->missing);
    if (lacking)
        return call_fail(&base->call, CUDA_ERROR_NOT_SUPPORTED, HOST_LACKS_FUNCTION,
                         library->description->title, lacking);
    return library_serve(&base->call, job->routine, job->arguments.words, &job->status);
}

/* Its reply has the form of a job's. */
CUresult handle_library_query(struct call *call, const struct library_query_request *request,
                              struct library_query_reply *reply)
{
    (void)reply;
    static const struct job_kind kind = {.run = run_query, .finish = finish};
    uint32_t number;
    CUresult status =
        library_agree(call, request->name, request->version, request->digest, &number);
    if (status != CUDA_SUCCESS)
        return status;
    const struct described_library *library = libraries[number]->description;
    if (request->call >= library->call_count || !library->calls[request->call].is_contextless)
        return CUDA_ERROR_NOT_SUPPORTED;
    return start(call, &kind, (struct routine){libraries[number], &library->calls[request->call]},
                 &(struct library_job_request){.arguments = request->arguments});
}

/* A library waits for the device before it frees what its object holds. */
struct destruction {
    struct job job;
    struct routine routine;
    uint64_t handle;
    bool has_run;
    struct library_destroy_reply reply;
};

static CUresult run_destruction(struct job *base)
{
    struct destruction *job = (struct destruction *)base;
    job->reply.status = routine_run(job->routine, &job->handle);
    overhead_withdraw(base->call.context->device, 0);
    library_ram_update();
    job->has_run = true;
    return CUDA_SUCCESS;
}

static CUresult finish_destruction(struct job *base, CUresult status)
{
    struct destruction *job = (struct destruction *)base;
    if (!job->has_run)
        run_destruction(base);
    encode_library_destroy_reply(call_begin_reply(&base->call), &job->reply);
    return status;
}

CUresult handle_library_destroy(struct call *call, const struct library_destroy_request *request,
                                struct library_destroy_reply *reply)
{
    (void)reply;
    static const struct job_kind kind = {.run = run_destruction, .finish = finish_destruction};
    struct library_object *object = handle_get(request->object);
    /* One that is still in use goes when its last user does. */
    struct destruction *job = handle_held(request->object) ? NULL : calloc(1, sizeof *job);
    if (job) {
        *job = (struct destruction){.routine = object->destructor, .handle = object->handle};
        object->destructor.call = NULL;
    }
    handle_destroy(request->object);
    return job ? job_start(&job->job, &kind, call) : CUDA_SUCCESS;
}

ORDERINGS({MESSAGE_LIBRARY_DESTROY, .standing = backlog_standing_after_change})
