#include "host/worker/cuda/graphs/graph.h"

#include <stdlib.h>

#include "generated/handlers.h"
#include "host/worker/accounting/gate.h"
#include "host/worker/accounting/overhead.h"
#include "host/worker/cuda/tasks/deferred_free.h"
#include "host/worker/cuda/tasks/graph_tasks.h"

/* So that the ledger is not locked for each node. */
#define CAPTURE_CHARGE_STEP (256 * KIB)

struct graph {
    struct object object;
    CUgraph driver;
    struct task_set *tasks;
    struct charge charge;
    uint64_t holders; /* the handle table, executables and their updates */
};

struct executable {
    struct object object;
    CUgraphExec driver;
    uint64_t flags;
    struct task_hold *tasks;
    struct charge charge;
    struct graph *latest; /* the last that the guest has given it */
    struct list updates;
    uint64_t launches;
    CUresult failure; /* of an update that the guest was told had worked */
};

/* One that the guest has had its answer to, and that waits for launches in the backlog. */
struct update {
    struct list link;
    struct graph *graph;
    uint64_t after; /* this many of the executable's launches */
};

static CUgraph graph_driver(uint32_t id)
{
    return ((const struct graph *)handle_get(id))->driver;
}

CUresult handle_capture_begin(struct call *call, const struct capture_begin_request *request)
{
    struct stream *stream = handle_get(request->stream);
    /* So that the capture has the room that destroyed graphs have left. */
    deferred_free_try();
    CUresult status = context_enter(call->context);
    if (status == CUDA_SUCCESS)
        status = streams_collect(call->context);
    /* The stricter modes are about the guest's threads, so the guest enforces them. */
    if (status == CUDA_SUCCESS)
        status = backend.cuStreamBeginCapture_v2(stream->driver, CU_STREAM_CAPTURE_MODE_RELAXED);
    if (status != CUDA_SUCCESS)
        return status;
    call->context->captures++;
    status = task_set_begin(stream);
    call->context->capture_overflowed |= status != CUDA_SUCCESS;
    return status;
}

CUresult graph_charge_work(const struct stream *stream, uint64_t size)
{
    struct context *context = stream->object.context;
    if (!stream_is_capturing(stream))
        return CUDA_SUCCESS;
    CUresult status = charge_set(NULL, &context->captured,
                                 align_up(context->captured_size + size, CAPTURE_CHARGE_STEP));
    if (status == CUDA_SUCCESS)
        context->captured_size += size;
    else
        context->capture_overflowed = true;
    return status;
}

/* Captures that overlap in a context are not told apart, so each answers for them all. */
static uint64_t take_captured_size(struct context *context)
{
    uint64_t size = context->captured_size;
    if (!context->captures) {
        context->captured_size = 0;
        context->capture_overflowed = false;
        charge_force(&context->captured, 0);
    }
    return size;
}

static struct graph *keep_graph(struct graph *graph)
{
    graph->holders++;
    return graph;
}

static void release_graph(struct object *object)
{
    if (--((struct graph *)object)->holders)
        return;
    backend.cuGraphDestroy(((struct graph *)object)->driver);
    task_set_release(((struct graph *)object)->tasks);
    charge_force(&((struct graph *)object)->charge, 0);
    free(object);
}

CUresult handle_capture_end(struct call *call, const struct capture_end_request *request)
{
    struct stream *stream = handle_get(request->stream);
    CUgraph driver = NULL;
    bool was_capturing = stream_is_capturing(stream);
    CUresult status = backend.cuStreamEndCapture(stream->driver, &driver);
    struct task_set *tasks = NULL;
    if (was_capturing && !stream_is_capturing(stream)) {
        call->context->captures--;
        tasks = task_set_end(stream);
    }
    struct charge charge = {0};
    if (status == CUDA_SUCCESS && call->context->capture_overflowed)
        status = quota_refuse(call, CHARGE_HOST);
    uint64_t size = take_captured_size(call->context);
    if (status == CUDA_SUCCESS)
        status = charge_set(call, &charge, size);
    struct graph *graph = status == CUDA_SUCCESS ? malloc(sizeof *graph) : NULL;
    if (!graph) {
        if (driver)
            backend.cuGraphDestroy(driver);
        task_set_release(tasks);
        charge_force(&charge, 0);
        return status == CUDA_SUCCESS ? CUDA_ERROR_OUT_OF_MEMORY : status;
    }
    graph->driver = driver;
    graph->tasks = tasks;
    graph->charge = charge;
    graph->holders = 1;
    handle_bind(&graph->object,
                (struct object){HANDLE_GRAPH, request->graph, call->context, release_graph});
    return CUDA_SUCCESS;
}

CUresult handle_graph_destroy(struct call *call, const struct graph_destroy_request *request)
{
    (void)call;
    handle_destroy(request->graph);
    return CUDA_SUCCESS;
}

static CUresult describe_node(CUgraphNode node, struct node_facts *facts)
{
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    static const CUkernelNodeAttrID wanted[] = {CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                                CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
                                                CU_LAUNCH_ATTRIBUTE_PRIORITY};
    CUkernelNodeAttrValue values[COUNT_OF(wanted)] = {0};
    CUresult status = backend.cuGraphNodeGetType(node, &type);
    for (size_t i = 0;
         i < COUNT_OF(wanted) && type == CU_GRAPH_NODE_TYPE_KERNEL && status == CUDA_SUCCESS; i++)
        status = backend.cuGraphKernelNodeGetAttribute(node, wanted[i], &values[i]);
    *facts = (struct node_facts){
        .type = type,
        .cluster = {values[0].clusterDim.x, values[0].clusterDim.y, values[0].clusterDim.z},
        .cooperative = values[1].cooperative,
        .priority = values[2].priority,
    };
    return status;
}

CUresult handle_graph_nodes(struct call *call, const struct graph_nodes_request *request,
                            struct graph_nodes_reply *reply)
{
    (void)call;
    CUgraph graph = graph_driver(request->graph);
    size_t count = 0;
    CUresult status = backend.cuGraphGetNodes(graph, NULL, &count);
    reply->count = count;
    if (status != CUDA_SUCCESS || request->first >= count)
        return status;
    CUgraphNode *nodes = calloc(count, sizeof(CUgraphNode));
    if (!nodes)
        return CUDA_ERROR_OUT_OF_MEMORY;
    static struct node_facts facts[MOST_NODES_AT_ONCE];
    size_t described = min_u64(count - request->first, COUNT_OF(facts));
    status = backend.cuGraphGetNodes(graph, nodes, &count);
    for (size_t i = 0; i < described && status == CUDA_SUCCESS; i++)
        status = describe_node(nodes[request->first + i], &facts[i]);
    free(nodes);
    if (status == CUDA_SUCCESS)
        reply->nodes = (struct bytes){facts, described * sizeof *facts};
    return status;
}

static void free_update(struct update *update)
{
    release_graph(&update->graph->object);
    free(update);
}

static void destroy_executable(struct object *object)
{
    struct executable *executable = (struct executable *)object;
    backend.cuGraphExecDestroy(executable->driver);
    task_hold_retire(executable->tasks);
    charge_force(&executable->charge, 0);
    for (struct list *link; (link = list_pop(&executable->updates));)
        free_update((struct update *)link);
    release_graph(&executable->latest->object);
    free(executable);
}

CUresult handle_graph_instantiate(struct call *call,
                                  const struct graph_instantiate_request *request)
{
    struct executable *executable = calloc(1, sizeof *executable);
    if (!executable)
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct graph *graph = handle_get(request->graph);
    CUresult status = charge_set(call, &executable->charge, graph->charge.size);
    if (status == CUDA_SUCCESS)
        status = task_hold_create(call, graph->tasks, graph->driver, &executable->tasks);
    if (status == CUDA_SUCCESS)
        status = backend.cuGraphInstantiateWithFlags(
            &executable->driver, task_hold_graph(executable->tasks, graph->driver), request->flags);
    /* Programs instantiate between tokens, so only a quota is worth a call to NVML. */
    if (status == CUDA_SUCCESS && quota_is_set() &&
        (status = overhead_admit(call, call->context->device, 0)) != CUDA_SUCCESS)
        backend.cuGraphExecDestroy(executable->driver);
    if (status != CUDA_SUCCESS) {
        task_hold_retire(executable->tasks);
        charge_force(&executable->charge, 0);
        free(executable);
        return status;
    }
    executable->flags = request->flags;
    executable->latest = keep_graph(graph);
    list_init(&executable->updates);
    handle_bind(&executable->object, (struct object){HANDLE_EXECUTABLE, request->executable,
                                                     call->context, destroy_executable});
    return CUDA_SUCCESS;
}

static CUresult update_now(struct call *call, struct executable *executable,
                           const struct graph *graph, CUgraphExecUpdateResultInfo *info)
{
    struct task_hold *tasks;
    CUresult status = task_hold_create(call, graph->tasks, graph->driver, &tasks);
    if (status == CUDA_SUCCESS)
        status = backend.cuGraphExecUpdate_v2(executable->driver,
                                              task_hold_graph(tasks, graph->driver), info);
    task_hold_retire(status == CUDA_SUCCESS ? executable->tasks : tasks);
    if (status == CUDA_SUCCESS) {
        executable->tasks = tasks;
        executable->failure = CUDA_SUCCESS;
    }
    return status;
}

static CUresult update_twin(const struct executable *executable, const struct graph *graph,
                            CUgraphExecUpdateResultInfo *info)
{
    CUgraphExec twin;
    CUresult status =
        backend.cuGraphInstantiateWithFlags(&twin, executable->latest->driver, executable->flags);
    if (status != CUDA_SUCCESS)
        return status;
    status = backend.cuGraphExecUpdate_v2(twin, graph->driver, info);
    backend.cuGraphExecDestroy(twin);
    return status;
}

/* Held launches need the old work, and may be waiting for the caller. A twin gives the answer. */
static CUresult update_later(struct executable *executable, struct graph *graph,
                             uint64_t held_launches, CUgraphExecUpdateResultInfo *info)
{
    CUresult status = update_twin(executable, graph, info);
    if (status != CUDA_SUCCESS)
        return status;
    uint64_t after = executable->launches + held_launches;
    struct update *update = (struct update *)executable->updates.previous;
    /* One that no launch would see gives up its place. */
    if (!list_empty(&executable->updates) && update->after == after)
        release_graph(&update->graph->object);
    else if ((update = malloc(sizeof *update)))
        list_append(&executable->updates, &update->link);
    else
        return CUDA_ERROR_OUT_OF_MEMORY;
    update->graph = keep_graph(graph);
    update->after = after;
    return CUDA_SUCCESS;
}

CUresult handle_executable_update(struct call *call,
                                  const struct executable_update_request *request,
                                  struct executable_update_reply *reply)
{
    if (!handle_belongs_to(request->graph, call->context))
        return CUDA_ERROR_INVALID_HANDLE;
    CUgraphExecUpdateResultInfo info = {0};
    struct executable *executable = handle_get(request->executable);
    struct graph *graph = handle_get(request->graph);
    /* Of the commands that name it, only launches are ever held. */
    const struct hold *hold = handle_held(request->executable);
    CUresult status = hold ? update_later(executable, graph, hold->count, &info)
                           : update_now(call, executable, graph, &info);
    if (status == CUDA_SUCCESS) {
        struct graph *replaced = executable->latest;
        executable->latest = keep_graph(graph);
        release_graph(&replaced->object);
    }
    if (status != CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE)
        return status;
    /* The reason must be about the guest's nodes, and not those that write flags. */
    if (!hold && (executable->tasks || graph->tasks))
        update_twin(executable, graph, &info);
    reply->outcome = info.result ? info.result : CU_GRAPH_EXEC_UPDATE_ERROR;
    return CUDA_SUCCESS;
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
        executable->failure =
            update_now(call, executable, update->graph, &(CUgraphExecUpdateResultInfo){0});
    free_update(update);
}

CUresult handle_executable_launch(struct call *call,
                                  const struct executable_launch_request *request)
{
    struct executable *executable = handle_get(request->executable);
    CUstream stream = NULL;
    CUresult status = executable->object.context == call->context ? executable->failure
                                                                  : CUDA_ERROR_INVALID_HANDLE;
    if (status == CUDA_SUCCESS)
        status = executable->tasks ? gate_enter_alone(request->stream, &stream)
                                   : gate_enter(request->stream, &stream);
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
