#include "host/worker/cuda/graphs/graph.h"

#include <stdlib.h>

#include "generated/handlers.h"
#include "host/worker/core/release.h"
#include "host/worker/cuda/graphs/stray_copies.h"
#include "host/worker/cuda/streams/ordering.h"
#include "host/worker/cuda/tasks/deferred_free.h"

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
    stream->set->captures++;
    status = task_set_begin(stream);
    stream->set->captured.has_overflowed |= status != CUDA_SUCCESS;
    return status;
}

/* Captures that overlap in a context are not told apart, so each answers for them all. */
static uint64_t take_captured_size(struct stream_set *set)
{
    uint64_t size = set->captured.size;
    if (!set->captures)
        capture_cost_clear(&set->captured);
    return size;
}

struct graph *graph_keep(struct graph *graph)
{
    graph->holders++;
    return graph;
}

static void free_graph(void *released)
{
    struct graph *graph = released;
    backend.cuGraphDestroy(graph->driver);
    charge_force(&graph->charge, 0);
    free(graph);
}

void graph_release(struct graph *graph)
{
    if (--graph->holders)
        return;
    task_set_release(graph->tasks);
    if (graph->charge.size <= LARGEST_QUICK_GRAPH)
        free_graph(graph);
    else
        release_later(graph->object.context, free_graph, NULL, graph);
}

static void destroy_graph(struct object *object)
{
    graph_release((struct graph *)object);
}

CUresult handle_capture_end(struct call *call, const struct capture_end_request *request)
{
    struct stream *stream = handle_get(request->stream);
    CUgraph driver = NULL;
    bool was_capturing = stream_is_capturing(stream);
    CUresult status = backend.cuStreamEndCapture(stream->driver, &driver);
    struct task_set *tasks = NULL;
    if (was_capturing && !stream_is_capturing(stream)) {
        stream->set->captures--;
        tasks = task_set_end(stream);
    }
    struct charge charge = {0};
    if (status == CUDA_SUCCESS && stream->set->captured.has_overflowed)
        status = quota_refuse(call, CHARGE_HOST);
    uint64_t size = take_captured_size(stream->set);
    if (status == CUDA_SUCCESS)
        status = stray_copies_disarm(call, driver);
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
    *graph = (struct graph){.driver = driver,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .tasks = tasks,
                            .charge = charge,
                            .holders = 1};
    handle_bind(&graph->object,
                (struct object){HANDLE_GRAPH, request->graph, call->context, destroy_graph});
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

static CUresult describe_nodes(CUgraph graph, const struct graph_nodes_request *request,
                               struct graph_nodes_reply *reply)
{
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

CUresult handle_graph_nodes(struct call *call, const struct graph_nodes_request *request,
                            struct graph_nodes_reply *reply)
{
    (void)call;
    struct graph *graph = handle_get(request->graph);
    pthread_mutex_lock(&graph->lock);
    CUresult status = describe_nodes(graph->driver, request, reply);
    pthread_mutex_unlock(&graph->lock);
    return status;
}

static enum standing standing_of_begin(const struct message *message)
{
    stream_stand_in(stream_of(message));
    return STANDING_FREE;
}

ORDERINGS({MESSAGE_CAPTURE_BEGIN, .places = places_none, .standing = standing_of_begin},
          {MESSAGE_CAPTURE_END, .places = places_none, .standing = standing_always_free})
