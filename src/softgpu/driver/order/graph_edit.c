/* Copies of captured graphs, their edges, and the changes that can be made to them. */
#include <stdlib.h>
#include <string.h>

#include "softgpu/driver/core/log.h"
#include "softgpu/driver/order/graph.h"
#include "softgpu/driver/work/stream_memory.h"

static bool append_copy(struct graph *graph, struct node node, const struct node_set *dependencies)
{
    node.dependencies = (struct node_set){0};
    if (node_set_add(&node.dependencies, dependencies->nodes, dependencies->count) &&
        graph_append(graph, node))
        return command_retain(node.command);
    node_set_clear(&node.dependencies);
    return false;
}

static CUresult clone_graph(CUgraph *handle, CUgraph original_handle)
{
    struct context *context;
    CUresult result = context_current(&context);
    if (result)
        return result;
    const struct graph *original = handle_find(&graph_kind, context, original_handle);
    if (!handle || !original)
        return CUDA_ERROR_INVALID_VALUE;
    struct graph *graph = graph_create();
    if (!graph)
        return CUDA_ERROR_OUT_OF_MEMORY;
    graph->is_edited = original->is_edited;
    for (uint32_t i = 0; i < original->count; i++) {
        if (!append_copy(graph, *original->nodes[i], &original->nodes[i]->dependencies)) {
            graph_release(graph);
            return CUDA_ERROR_OUT_OF_MEMORY;
        }
    }
    *handle = handle_open(&graph_kind, context, graph);
    return *handle ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuGraphClone(CUgraph *clone, CUgraph original)
{
    driver_lock();
    return driver_unlock(clone_graph(clone, original));
}

CUresult cuGraphNodeGetDependencies(CUgraphNode handle, CUgraphNode *nodes, CUgraphEdgeData *edges,
                                    size_t *count)
{
    const struct node *node = (const struct node *)handle;
    if (!node || !count || (edges && !nodes))
        return CUDA_ERROR_INVALID_VALUE;
    driver_lock();
    const struct node_set *earlier = &node->dependencies;
    for (size_t i = 0; nodes && i < *count; i++) {
        nodes[i] = i < earlier->count ? (CUgraphNode)node->graph->nodes[earlier->nodes[i]] : NULL;
        if (edges)
            edges[i] = (CUgraphEdgeData){0};
    }
    *count = nodes ? min_u64(*count, earlier->count) : earlier->count;
    return driver_unlock(CUDA_SUCCESS);
}

static CUresult begin_edit(CUgraph handle, struct graph **graph)
{
    CUresult result = context_object(&graph_kind, handle, (void **)graph);
    if (result)
        return result;
    if ((*graph)->references > 1)
        return refuse(CUDA_ERROR_NOT_SUPPORTED,
                      "this device cannot change a graph that has an executable. Change a clone");
    (*graph)->is_edited = true;
    free((*graph)->order);
    (*graph)->order = NULL;
    return CUDA_SUCCESS;
}

static bool is_in(const struct graph *graph, const struct node *node)
{
    return node && node->graph == graph;
}

static CUresult depend(struct graph *graph, struct node_set *set, CUgraphNode handle)
{
    const struct node *earlier = (const struct node *)handle;
    if (!is_in(graph, earlier))
        return CUDA_ERROR_INVALID_VALUE;
    return node_set_add(set, &earlier->index, 1) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult stop_depending(struct graph *graph, struct node_set *set, CUgraphNode earlier)
{
    for (uint32_t i = 0; i < set->count; i++) {
        if ((CUgraphNode)graph->nodes[set->nodes[i]] != earlier)
            continue;
        memmove(&set->nodes[i], &set->nodes[i + 1], (--set->count - i) * sizeof *set->nodes);
        return CUDA_SUCCESS;
    }
    return CUDA_ERROR_INVALID_VALUE;
}

static CUresult change_edges(CUgraph handle, const CUgraphNode *from, const CUgraphNode *to,
                             const CUgraphEdgeData *data, size_t count, __typeof__(depend) *change)
{
    struct graph *graph;
    CUresult result =
        !count || (from && to) ? begin_edit(handle, &graph) : CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; i < count && !result; i++) {
        if (data && (data[i].type || data[i].from_port || data[i].to_port))
            return refuse(CUDA_ERROR_NOT_SUPPORTED, "this device's graphs have only plain edges");
        struct node *later = (struct node *)to[i];
        result = is_in(graph, later) ? change(graph, &later->dependencies, from[i])
                                     : CUDA_ERROR_INVALID_VALUE;
    }
    return result;
}

CUresult cuGraphAddDependencies(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                const CUgraphEdgeData *data, size_t count)
{
    driver_lock();
    return driver_unlock(change_edges(graph, from, to, data, count, depend));
}

CUresult cuGraphRemoveDependencies(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                   const CUgraphEdgeData *data, size_t count)
{
    driver_lock();
    return driver_unlock(change_edges(graph, from, to, data, count, stop_depending));
}

static CUresult add_batch(CUgraphNode *added, CUgraph handle, const CUgraphNode *dependencies,
                          size_t count, const CUDA_BATCH_MEM_OP_NODE_PARAMS *batch)
{
    struct context *context;
    struct graph *graph;
    CUresult result = context_current(&context);
    if (result)
        return result;
    if (!added || !batch || (count && !dependencies))
        return CUDA_ERROR_INVALID_VALUE;
    if ((result = begin_edit(handle, &graph)))
        return result;
    struct node node = {0};
    for (size_t i = 0; i < count && !result; i++)
        result = depend(graph, &node.dependencies, dependencies[i]);
    if (!result)
        result = stream_memory_command(context->device, batch, &node.command);
    if (!result && graph_append(graph, node)) {
        *added = (CUgraphNode)graph->nodes[graph->count - 1];
        return CUDA_SUCCESS;
    }
    command_release(node.command);
    node_set_clear(&node.dependencies);
    return result ? result : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuGraphAddBatchMemOpNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                                  size_t count, const CUDA_BATCH_MEM_OP_NODE_PARAMS *batch)
{
    driver_lock();
    return driver_unlock(add_batch(node, graph, dependencies, count, batch));
}
