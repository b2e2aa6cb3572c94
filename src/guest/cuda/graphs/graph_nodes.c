#include "guest/cuda/graphs/graph_nodes.h"

#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/range_map.h"
#include "generated/remote.h"
#include "guest/core/claims.h"
#include "guest/core/holds.h"
#include "guest/core/report.h"
#include "guest/cuda/copies/copy_calls.h"
#include "guest/cuda/entry.h"
#include "guest/cuda/memory/memory.h"
#include "guest/cuda/modules/function.h"
#include "guest/cuda/modules/launch.h"
#include "guest/cuda/modules/launch_attributes.h"

struct node {
    struct object object;
    struct list link;
    const struct graph *graph;
    struct buffer dependencies; /* of struct node *, in the order that they were added */
    struct range_map dependency_ids;
    enum {
        WAITING,
        VISITING,
        QUEUED
    } state;
    struct node *dependant; /* from which it is being visited */
    size_t visited;         /* of its dependencies */
    CUgraphNodeType type;
    union {
        CUDA_KERNEL_NODE_PARAMS kernel;
        CUDA_MEMCPY3D copy;
        CUDA_MEMSET_NODE_PARAMS fill;
        CUDA_HOST_NODE_PARAMS host;
    };
    struct buffer arguments;
    struct node_facts captured; /* only the host's own libraries launch clusters */
};

static void release_node(struct object *object)
{
    struct node *node = (struct node *)object;
    list_remove(&node->link);
    buffer_free(&node->dependencies);
    range_map_free_within(&node->dependency_ids, 0, UINT64_MAX);
    buffer_free(&node->arguments);
}

static void destroy_nodes(struct graph *graph)
{
    while (!list_empty(&graph->nodes))
        object_destroy(&CONTAINER_OF(graph->nodes.next, struct node, link)->object);
}

static void release_graph(struct object *object)
{
    destroy_nodes((struct graph *)object);
    holdings_drop(&((struct graph *)object)->holdings);
}

struct graph *graph_create(struct context *context)
{
    struct graph *graph = object_create(HANDLE_GRAPH, sizeof *graph, context);
    if (!graph)
        return NULL;
    graph->is_built = !context;
    graph->object.release = release_graph;
    list_init(&graph->nodes);
    return graph;
}

CUresult api_cuGraphCreate(CUgraph *handle, unsigned flags)
{
    if (!handle || flags)
        return CUDA_ERROR_INVALID_VALUE;
    struct graph *graph = graph_create(NULL);
    if (!graph)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *handle = graph->object.handle;
    return CUDA_SUCCESS;
}

static CUresult find_built(CUgraph handle, struct graph **graph)
{
    *graph = object_find(handle, HANDLE_GRAPH);
    if (!*graph)
        return CUDA_ERROR_INVALID_VALUE;
    if (!(*graph)->is_built)
        report_unsupported("changing the nodes of a captured graph");
    return (*graph)->is_built ? CUDA_SUCCESS : CUDA_ERROR_NOT_SUPPORTED;
}

static struct node *find_node(const struct graph *graph, CUgraphNode handle)
{
    struct node *node = object_find(handle, HANDLE_NODE);
    return node && node->graph == graph ? node : NULL;
}

static CUresult depend(struct node *node, CUgraphNode handle)
{
    const struct node *earlier = find_node(node->graph, handle);
    if (!earlier || earlier == node || range_map_at(&node->dependency_ids, earlier->object.id))
        return CUDA_ERROR_INVALID_VALUE;
    struct range *id = malloc(sizeof *id);
    if (!id || !buffer_append(&node->dependencies, &earlier, sizeof earlier)) {
        free(id);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *id = (struct range){.start = earlier->object.id, .size = 1};
    range_map_insert(&node->dependency_ids, id);
    return CUDA_SUCCESS;
}

/* NULL when out of memory. */
static struct node *append_node(struct graph *graph, const struct node *model)
{
    struct node *node = object_create(HANDLE_NODE, sizeof *node, NULL);
    if (!node)
        return NULL;
    struct object object = node->object;
    *node = *model;
    node->object = object;
    node->object.release = release_node;
    node->graph = graph;
    list_append(&graph->nodes, &node->link);
    return node;
}

/* Takes over the model's arguments. */
static CUresult add_node(CUgraphNode *handle, CUgraph graph_handle, const CUgraphNode *dependencies,
                         size_t count, struct node *model)
{
    struct graph *graph;
    CUresult status = handle && (dependencies || !count) ? find_built(graph_handle, &graph)
                                                         : CUDA_ERROR_INVALID_VALUE;
    struct node *node = status == CUDA_SUCCESS ? append_node(graph, model) : NULL;
    if (!node) {
        buffer_free(&model->arguments);
        return status == CUDA_SUCCESS ? CUDA_ERROR_OUT_OF_MEMORY : status;
    }
    for (size_t i = 0; i < count && status == CUDA_SUCCESS; i++)
        status = depend(node, dependencies[i]);
    *handle = object_keep_if(&node->object, status);
    return status;
}

CUresult api_cuGraphAddEmptyNode(CUgraphNode *handle, CUgraph graph,
                                 const CUgraphNode *dependencies, size_t count)
{
    return add_node(handle, graph, dependencies, count,
                    &(struct node){.type = CU_GRAPH_NODE_TYPE_EMPTY});
}

CUresult api_cuGraphAddKernelNode_v2(CUgraphNode *handle, CUgraph graph,
                                     const CUgraphNode *dependencies, size_t count,
                                     const CUDA_KERNEL_NODE_PARAMS *kernel)
{
    if (!kernel)
        return CUDA_ERROR_INVALID_VALUE;
    struct node node = {.type = CU_GRAPH_NODE_TYPE_KERNEL, .kernel = *kernel};
    if (!kernel->func)
        node.kernel.func = (CUfunction)kernel->kern;
    struct bytes packed;
    CUresult status = launch_pack_node(&node.kernel, &packed);
    if (status != CUDA_SUCCESS)
        return status;
    return buffer_append(&node.arguments, packed.data, packed.size)
               ? add_node(handle, graph, dependencies, count, &node)
               : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult api_cuGraphAddMemcpyNode(CUgraphNode *handle, CUgraph graph,
                                  const CUgraphNode *dependencies, size_t count,
                                  const CUDA_MEMCPY3D *copy, CUcontext context)
{
    (void)context;
    if (!copy)
        return CUDA_ERROR_INVALID_VALUE;
    struct node node = {.type = CU_GRAPH_NODE_TYPE_MEMCPY, .copy = *copy};
    CUresult status = copy_settle_3d(&node.copy);
    return status == CUDA_SUCCESS ? add_node(handle, graph, dependencies, count, &node) : status;
}

CUresult api_cuGraphAddMemsetNode(CUgraphNode *handle, CUgraph graph,
                                  const CUgraphNode *dependencies, size_t count,
                                  const CUDA_MEMSET_NODE_PARAMS *fill, CUcontext context)
{
    (void)context;
    if (!fill || (fill->elementSize != 1 && fill->elementSize != 2 && fill->elementSize != 4))
        return CUDA_ERROR_INVALID_VALUE;
    struct rows rows = {fill->dst, fill->pitch, fill->width, fill->height};
    if (memory_classify_fill(&rows, fill->elementSize) == SPACE_INVALID)
        return CUDA_ERROR_INVALID_VALUE;
    return add_node(handle, graph, dependencies, count,
                    &(struct node){.type = CU_GRAPH_NODE_TYPE_MEMSET, .fill = *fill});
}

CUresult api_cuGraphAddHostNode(CUgraphNode *handle, CUgraph graph, const CUgraphNode *dependencies,
                                size_t count, const CUDA_HOST_NODE_PARAMS *host)
{
    if (!host)
        return CUDA_ERROR_INVALID_VALUE;
    return add_node(handle, graph, dependencies, count,
                    &(struct node){.type = CU_GRAPH_NODE_TYPE_HOST, .host = *host});
}

/* Edge data only lets a node start early, so an ordinary edge does for every kind. */
CUresult api_cuGraphAddDependencies_v2(CUgraph handle, const CUgraphNode *from,
                                       const CUgraphNode *to, const CUgraphEdgeData *edges,
                                       size_t count)
{
    (void)edges;
    struct graph *graph;
    CUresult status =
        !count || (from && to) ? find_built(handle, &graph) : CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; i < count && status == CUDA_SUCCESS; i++)
        if (!find_node(graph, from[i]) || !find_node(graph, to[i]))
            status = CUDA_ERROR_INVALID_VALUE;
    /* As with NVIDIA's driver, the edges ahead of a repeated one stay. */
    for (size_t i = 0; i < count && status == CUDA_SUCCESS; i++)
        status = depend(find_node(graph, to[i]), from[i]);
    return status;
}

CUresult api_cuGraphAddDependencies(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                    size_t count)
{
    return api_cuGraphAddDependencies_v2(graph, from, to, NULL, count);
}

/* Adds the next of a captured graph's nodes. *known counts those that it has. */
static CUresult fetch_some_nodes(struct graph *graph, struct node_facts *facts, uint64_t *known,
                                 uint64_t *count)
{
    struct graph_nodes_reply reply = {.nodes = {facts, MOST_NODES_AT_ONCE * sizeof *facts}};
    CUresult status =
        remote_graph_nodes(&(struct graph_nodes_request){graph->object.id, *known}, &reply);
    if (status != CUDA_SUCCESS)
        return status;
    size_t given = reply.nodes.size / sizeof *facts;
    for (size_t i = 0; i < given; i++) {
        struct node model = {.type = facts[i].type, .captured = facts[i]};
        if (!append_node(graph, &model))
            return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *known += given;
    *count = reply.count;
    return given || *known >= *count ? CUDA_SUCCESS : CUDA_ERROR_UNKNOWN;
}

/* A captured graph never changes, so its nodes are asked for once. */
static CUresult fetch_nodes(struct graph *graph)
{
    if (graph->is_built || graph->has_fetched_nodes)
        return CUDA_SUCCESS;
    if (graph->is_capturing)
        return graph_refuse_reading_capture();
    struct node_facts *facts = malloc(MOST_NODES_AT_ONCE * sizeof *facts);
    if (!facts)
        return CUDA_ERROR_OUT_OF_MEMORY;
    uint64_t known = 0, count = 0;
    CUresult status;
    do
        status = fetch_some_nodes(graph, facts, &known, &count);
    while (status == CUDA_SUCCESS && known < count);
    free(facts);
    graph->has_fetched_nodes = status == CUDA_SUCCESS;
    if (status != CUDA_SUCCESS)
        destroy_nodes(graph);
    return status;
}

CUresult api_cuGraphGetNodes(CUgraph handle, CUgraphNode *nodes, size_t *count)
{
    struct graph *graph = object_find(handle, HANDLE_GRAPH);
    if (!graph || !count || (nodes && !*count))
        return CUDA_ERROR_INVALID_VALUE;
    struct claim claim;
    object_hold(&graph->object);
    claim_whole(&claim, graph);
    CUresult status = fetch_nodes(graph);
    claim_end(&claim);
    object_let_go(&graph->object);
    if (status != CUDA_SUCCESS)
        return status;
    size_t room = nodes ? *count : 0, found = 0;
    for (struct list *link = graph->nodes.next; link != &graph->nodes; link = link->next, found++)
        if (found < room)
            nodes[found] = CONTAINER_OF(link, struct node, link)->object.handle;
    for (size_t i = found; i < room; i++)
        nodes[i] = NULL;
    *count = nodes ? min_u64(found, room) : found;
    return CUDA_SUCCESS;
}

CUresult api_cuGraphNodeGetType(CUgraphNode handle, CUgraphNodeType *type)
{
    const struct node *node = object_find(handle, HANDLE_NODE);
    if (!node || !type)
        return CUDA_ERROR_INVALID_VALUE;
    *type = node->type;
    return CUDA_SUCCESS;
}

CUresult api_cuGraphKernelNodeGetAttribute(CUgraphNode handle, CUkernelNodeAttrID attribute,
                                           CUkernelNodeAttrValue *value)
{
    const struct node *node = object_find(handle, HANDLE_NODE);
    if (!node || !value || node->type != CU_GRAPH_NODE_TYPE_KERNEL)
        return CUDA_ERROR_INVALID_VALUE;
    const struct node_facts *facts = &node->captured;
    switch (attribute) {
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
        memcpy(&value->clusterDim, facts->cluster, sizeof value->clusterDim);
        return CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_COOPERATIVE:
        value->cooperative = facts->cooperative;
        return CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_PRIORITY:
        value->priority = facts->priority;
        return CUDA_SUCCESS;
    default:
        return launch_attribute_default(attribute, value);
    }
}

static CUresult queue_kernel(const struct node *node, CUstream stream)
{
    const CUDA_KERNEL_NODE_PARAMS *k = &node->kernel;
    size_t size = node->arguments.size;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, node->arguments.data,
                     CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
    return api_cuLaunchKernel(k->func, k->gridDimX, k->gridDimY, k->gridDimZ, k->blockDimX,
                              k->blockDimY, k->blockDimZ, k->sharedMemBytes, stream, NULL,
                              size ? extra : NULL);
}

static CUresult queue_fill(const CUDA_MEMSET_NODE_PARAMS *f, CUstream stream)
{
    if (f->elementSize == 1)
        return api_cuMemsetD2D8Async(f->dst, f->pitch, f->value, f->width, f->height, stream);
    if (f->elementSize == 2)
        return api_cuMemsetD2D16Async(f->dst, f->pitch, f->value, f->width, f->height, stream);
    return api_cuMemsetD2D32Async(f->dst, f->pitch, f->value, f->width, f->height, stream);
}

static CUresult queue_work(const struct node *node, CUstream stream)
{
    switch (node->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return queue_kernel(node, stream);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        return copy_queue_settled_3d(&node->copy, stream);
    case CU_GRAPH_NODE_TYPE_MEMSET:
        return queue_fill(&node->fill, stream);
    case CU_GRAPH_NODE_TYPE_HOST:
        return api_cuLaunchHostFunc(stream, node->host.fn, node->host.userData);
    default:
        return CUDA_SUCCESS;
    }
}

static struct node *visit(struct node *node, struct node *dependant)
{
    node->state = VISITING;
    node->dependant = dependant;
    node->visited = 0;
    return node;
}

/*
 * Queues what the node depends on first. Meeting a node again on the way means a cycle. The way
 * back is kept in the nodes, as a chain of them can be deeper than any stack.
 */
static CUresult queue_node(struct node *last, CUstream stream)
{
    CUresult status = CUDA_SUCCESS;
    struct node *node = last->state == WAITING ? visit(last, NULL) : NULL;
    while (node && status == CUDA_SUCCESS) {
        if (node->visited == node->dependencies.size / sizeof node) {
            status = queue_work(node, stream);
            node->state = QUEUED;
            node = node->dependant;
            continue;
        }
        struct node *earlier = ((struct node **)node->dependencies.data)[node->visited++];
        if (earlier->state == VISITING)
            status = CUDA_ERROR_INVALID_VALUE;
        else if (earlier->state == WAITING)
            node = visit(earlier, node);
    }
    return status;
}

static CUresult queue_nodes(const struct list *nodes, CUstream stream)
{
    for (struct list *link = nodes->next; link != nodes; link = link->next)
        CONTAINER_OF(link, struct node, link)->state = WAITING;
    CUresult status = CUDA_SUCCESS;
    for (struct list *link = nodes->next; link != nodes && status == CUDA_SUCCESS;
         link = link->next)
        status = queue_node(CONTAINER_OF(link, struct node, link), stream);
    return status;
}

/* During the capture this would give up the lock, and other threads' device syncs would fail. */
static CUresult send_cache_preferences(const struct graph *graph)
{
    CUresult status = CUDA_SUCCESS;
    FOR_EACH (const struct node, node, &graph->nodes) {
        struct function *function = node->type == CU_GRAPH_NODE_TYPE_KERNEL
                                        ? object_find(node->kernel.func, HANDLE_FUNCTION)
                                        : NULL;
        if (function && status == CUDA_SUCCESS)
            status = function_send_cache_preference(function);
    }
    return status;
}

static CUresult capture_nodes(const struct graph *graph, CUgraph *captured)
{
    CUstream stream;
    CUresult status = api_cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    if (status != CUDA_SUCCESS)
        return status;
    status = api_cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED);
    if (status == CUDA_SUCCESS)
        status = queue_nodes(&graph->nodes, stream);
    if (status == CUDA_SUCCESS)
        status = api_cuStreamEndCapture(stream, captured);
    api_cuStreamDestroy_v2(stream);
    return status;
}

CUresult graph_capture_nodes(struct graph *graph, CUgraph *captured)
{
    struct claim claim;
    object_hold(&graph->object);
    claim_whole(&claim, graph);
    CUresult status = send_cache_preferences(graph);
    if (status == CUDA_SUCCESS)
        status = capture_nodes(graph, captured);
    claim_end(&claim);
    object_let_go(&graph->object);
    return status;
}
