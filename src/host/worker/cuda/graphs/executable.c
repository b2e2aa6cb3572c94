/* Executable graphs: their making, updates and launches. */
#include <stdlib.h>

#include "generated/handlers.h"
#include "host/worker/accounting/overhead.h"
#include "host/worker/core/job.h"
#include "host/worker/core/release.h"
#include "host/worker/cuda/graphs/graph.h"
#include "host/worker/cuda/streams/ordering.h"

/* Instantiating takes far longer for each node than anything else that is done to a graph. */
#define LARGEST_QUICK_INSTANTIATION (128 * GRAPH_NODE_COST)

struct executable {
    struct object object;
    CUgraphExec driver;
    uint64_t flags;
    struct task_hold *tasks;
    struct charge charge;
    struct graph *latest; /* the last that the guest has given it */
    struct list updates;
    uint64_t launches;
    bool is_updating; /* in a job, for which its launches wait */
    CUresult failure; /* of an update that the guest was told had worked */
};

/* One that the guest has had its answer to, and that waits for launches in the backlog. */
struct update {
    struct list link;
    struct graph *graph;
    uint64_t after; /* this many of the executable's launches */
};

struct instantiation {
    struct job job;
    uint32_t id;
    struct executable *executable;
};

struct updating {
    struct job job;
    struct hold *hold;
    struct executable *executable;
    struct graph *graph;
    struct task_hold *tasks;
    uint64_t held_launches;
    CUgraphExecUpdateResultInfo info;
};

static CUresult hold_tasks(struct call *call, struct graph *graph, struct task_hold **tasks)
{
    *tasks = NULL;
    if (!graph->tasks)
        return CUDA_SUCCESS;
    pthread_mutex_lock(&graph->lock);
    CUresult status = task_hold_create(call, graph->tasks, graph->driver, tasks);
    pthread_mutex_unlock(&graph->lock);
    return status;
}

static CUresult instantiate(CUgraphExec *driver, struct graph *graph, const struct task_hold *tasks,
                            uint64_t flags)
{
    pthread_mutex_lock(&graph->lock);
    CUresult status =
        backend.cuGraphInstantiateWithFlags(driver, task_hold_graph(tasks, graph->driver), flags);
    pthread_mutex_unlock(&graph->lock);
    return status;
}

static CUresult update_driver(CUgraphExec driver, struct graph *graph,
                              const struct task_hold *tasks, CUgraphExecUpdateResultInfo *info)
{
    pthread_mutex_lock(&graph->lock);
    CUresult status =
        backend.cuGraphExecUpdate_v2(driver, task_hold_graph(tasks, graph->driver), info);
    pthread_mutex_unlock(&graph->lock);
    return status;
}

static void free_update(struct update *update)
{
    graph_release(update->graph);
    free(update);
}

static void free_executable(void *released)
{
    struct executable *executable = released;
    if (executable->driver)
        backend.cuGraphExecDestroy(executable->driver);
    charge_force(&executable->charge, 0);
    free(executable);
}

static void destroy_executable(struct object *object)
{
    struct executable *executable = (struct executable *)object;
    task_hold_retire(executable->tasks);
    for (struct list *link; (link = list_pop(&executable->updates));)
        free_update((struct update *)link);
    graph_release(executable->latest);
    if (executable->charge.size <= LARGEST_QUICK_GRAPH)
        free_executable(executable);
    else
        release_later(object->context, free_executable, NULL, executable);
}

static CUresult run_instantiation(struct job *job)
{
    struct executable *executable = ((struct instantiation *)job)->executable;
    CUgraphExec driver;
    CUresult status =
        instantiate(&driver, executable->latest, executable->tasks, executable->flags);
    if (status != CUDA_SUCCESS)
        return status;
    /* Programs instantiate between tokens, so only a quota is worth a call to NVML. */
    if (quota_is_set())
        status = overhead_admit(&job->call, job->call.context->device, 0);
    if (status == CUDA_SUCCESS)
        executable->driver = driver;
    else
        backend.cuGraphExecDestroy(driver);
    return status;
}

static CUresult finish_instantiation(struct job *job, CUresult status)
{
    const struct instantiation *instantiation = (struct instantiation *)job;
    struct object *object = &instantiation->executable->object;
    if (status != CUDA_SUCCESS) {
        destroy_executable(object);
        return status;
    }
    return handle_bind_late(object, (struct object){HANDLE_EXECUTABLE, instantiation->id,
                                                    job->call.context, destroy_executable});
}

CUresult handle_graph_instantiate(struct call *call,
                                  const struct graph_instantiate_request *request)
{
    static const struct job_kind kind = {.run = run_instantiation, .finish = finish_instantiation};
    struct executable *executable = calloc(1, sizeof *executable);
    if (!executable)
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct graph *graph = handle_get(request->graph);
    executable->object.context = call->context;
    executable->flags = request->flags;
    executable->latest = graph_keep(graph);
    list_init(&executable->updates);
    CUresult status = charge_set(call, &executable->charge, graph->charge.size);
    if (status == CUDA_SUCCESS)
        status = hold_tasks(call, graph, &executable->tasks);
    struct instantiation *job = status == CUDA_SUCCESS ? malloc(sizeof *job) : NULL;
    if (!job) {
        destroy_executable(&executable->object);
        return status == CUDA_SUCCESS ? CUDA_ERROR_OUT_OF_MEMORY : status;
    }
    job->id = request->executable;
    job->executable = executable;
    return job_do(&job->job, &kind, call,
                  graph->charge.size <= LARGEST_QUICK_INSTANTIATION && !quota_is_set());
}

static CUresult settle_update(struct executable *executable, struct task_hold *tasks,
                              CUresult status)
{
    task_hold_retire(status == CUDA_SUCCESS ? executable->tasks : tasks);
    if (status == CUDA_SUCCESS) {
        executable->tasks = tasks;
        executable->failure = CUDA_SUCCESS;
    }
    return status;
}

static CUresult update_twin(struct updating *job)
{
    CUgraphExec twin;
    CUresult status = instantiate(&twin, job->executable->latest, NULL, job->executable->flags);
    if (status != CUDA_SUCCESS)
        return status;
    status = update_driver(twin, job->graph, NULL, &job->info);
    backend.cuGraphExecDestroy(twin);
    return status;
}

static CUresult run_update(struct job *base)
{
    struct updating *job = (struct updating *)base;
    /* Held launches need the old work, and may be waiting for the caller. A twin gives the answer.
     */
    if (job->held_launches)
        return update_twin(job);
    CUresult status = update_driver(job->executable->driver, job->graph, job->tasks, &job->info);
    /* The reason must be about the guest's nodes, and not those that write flags. */
    if (status == CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE && (job->executable->tasks || job->tasks))
        update_twin(job);
    return status;
}

static CUresult update_later(struct executable *executable, struct graph *graph,
                             uint64_t held_launches)
{
    uint64_t after = executable->launches + held_launches;
    struct update *update = (struct update *)executable->updates.previous;
    /* One that no launch would see gives up its place. */
    if (!list_empty(&executable->updates) && update->after == after)
        graph_release(update->graph);
    else if ((update = malloc(sizeof *update)))
        list_append(&executable->updates, &update->link);
    else
        return CUDA_ERROR_OUT_OF_MEMORY;
    update->graph = graph_keep(graph);
    update->after = after;
    return CUDA_SUCCESS;
}

static CUresult finish_update(struct job *base, CUresult status)
{
    const struct updating *job = (struct updating *)base;
    struct executable *executable = job->executable;
    executable->is_updating = false;
    if (!job->held_launches)
        settle_update(executable, job->tasks, status);
    else if (status == CUDA_SUCCESS)
        status = update_later(executable, job->graph, job->held_launches);
    graph_release(status == CUDA_SUCCESS ? executable->latest : job->graph);
    if (status == CUDA_SUCCESS)
        executable->latest = job->graph;
    hold_release(job->hold);

    struct executable_update_reply reply = {0};
    if (status == CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE)
        reply.outcome = job->info.result ? job->info.result : CU_GRAPH_EXEC_UPDATE_ERROR;
    encode_executable_update_reply(call_begin_reply(&base->call), &reply);
    return reply.outcome ? CUDA_SUCCESS : status;
}

CUresult handle_executable_update(struct call *call,
                                  const struct executable_update_request *request,
                                  struct executable_update_reply *reply)
{
    (void)reply;
    static const struct job_kind kind = {.run = run_update, .finish = finish_update};
    if (!handle_belongs_to(request->graph, call->context))
        return CUDA_ERROR_INVALID_HANDLE;
    struct executable *executable = handle_get(request->executable);
    struct graph *graph = handle_get(request->graph);
    if (executable->is_updating)
        return call_fail(call, CUDA_ERROR_ILLEGAL_STATE,
                         "two threads updated one executable graph at once. Let them take turns.");
    struct updating *job = calloc(1, sizeof *job);
    if (!job || !(job->hold = handle_hold(request->executable))) {
        free(job);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    /* Of the commands that name it, only launches are ever held. */
    job->held_launches = job->hold->count - 1;
    CUresult status = job->held_launches ? CUDA_SUCCESS : hold_tasks(call, graph, &job->tasks);
    if (status != CUDA_SUCCESS) {
        hold_release(job->hold);
        free(job);
        return status;
    }
    job->executable = executable;
    job->graph = graph_keep(graph);
    executable->is_updating = true;
    bool may_need_twin = job->held_launches || job->tasks || executable->tasks;
    return job_do(&job->job, &kind, call,
                  max_u64(graph->charge.size, executable->charge.size) <=
                      (may_need_twin ? LARGEST_QUICK_INSTANTIATION : LARGEST_QUICK_GRAPH));
}

static CUresult update_now(struct call *call, struct executable *executable, struct graph *graph)
{
    struct task_hold *tasks;
    CUresult status = hold_tasks(call, graph, &tasks);
    if (status == CUDA_SUCCESS)
        status = update_driver(executable->driver, graph, tasks, &(CUgraphExecUpdateResultInfo){0});
    return settle_update(executable, tasks, status);
}

static void count_launch(struct call *call, struct executable *executable)
{
    executable->launches++;
    if (list_empty(&executable->updates) ||
        ((struct update *)executable->updates.next)->after > executable->launches)
        return;
    struct update *update = (struct update *)list_pop(&executable->updates);
    gate_end_batch();
    executable->failure = context_enter(executable->object.context);
    if (executable->failure == CUDA_SUCCESS)
        executable->failure = update_now(call, executable, update->graph);
    free_update(update);
}

static CUresult pass_gate_alone(uint32_t stream, CUstream *driver)
{
    gate_fill_batch();
    CUresult status = stream_pass_gate(stream, driver);
    gate_fill_batch();
    return status;
}

CUresult handle_executable_launch(struct call *call,
                                  const struct executable_launch_request *request)
{
    struct executable *executable = handle_get(request->executable);
    if (executable->is_updating)
        return STATUS_MUST_WAIT;
    CUstream stream = NULL;
    CUresult status = executable->object.context == call->context ? executable->failure
                                                                  : CUDA_ERROR_INVALID_HANDLE;
    if (status == CUDA_SUCCESS)
        status = executable->tasks ? pass_gate_alone(request->stream, &stream)
                                   : stream_pass_gate(request->stream, &stream);
    if (status == CUDA_SUCCESS)
        status = task_hold_launch(executable->tasks, executable->driver, stream);
    if (status != STATUS_MUST_WAIT)
        count_launch(call, executable);
    return status;
}

CUresult handle_executable_destroy(struct call *call,
                                   const struct executable_destroy_request *request)
{
    (void)call;
    handle_destroy(request->executable);
    return CUDA_SUCCESS;
}

/* CUDA runs an executable's launches in order, whatever their streams. */
ORDERINGS({MESSAGE_EXECUTABLE_LAUNCH, .continues_batch = true, .changes_object = true,
           .follows_object = true})
