#include "softgpu/driver/order/graph.h"

#include <stdlib.h>
#include <string.h>

bool node_set_add(struct node_set *set, const uint32_t *nodes, uint32_t count)
{
    if (!count)
        return true;
    if (count > set->capacity - set->count) {
        uint64_t capacity = 2 * (uint64_t)set->count + count;
        uint32_t *grown =
            capacity <= UINT32_MAX ? realloc(set->nodes, capacity * sizeof *grown) : NULL;
        if (!grown)
            return false;
        set->nodes = grown;
        set->capacity = (uint32_t)capacity;
    }
    memcpy(set->nodes + set->count, nodes, count * sizeof *nodes);
    set->count += count;
    return true;
}

void node_set_clear(struct node_set *set)
{
    free(set->nodes);
    *set = (struct node_set){0};
}

struct graph *graph_create(void)
{
    struct graph *graph = calloc(1, sizeof *graph);
    if (graph)
        graph->references = 1;
    return graph;
}

struct graph *graph_retain(struct graph *graph)
{
    graph->references++;
    return graph;
}

void graph_release(void *object)
{
    struct graph *graph = object;
    if (--graph->references)
        return;
    for (uint32_t i = 0; i < graph->count; i++) {
        command_release(graph->nodes[i]->command);
        node_set_clear(&graph->nodes[i]->dependencies);
        free(graph->nodes[i]);
    }
    free(graph->order);
    free(graph->nodes);
    free(graph);
}

const struct handle_kind graph_kind = {.dispose = graph_release, .refused_as_value = true};

bool graph_append(struct graph *graph, struct node node)
{
    if (graph->count == graph->capacity) {
        uint32_t capacity = graph->capacity * 2 + 16;
        struct node **grown = realloc(graph->nodes, capacity * sizeof(struct node *));
        if (!grown)
            return false;
        graph->nodes = grown;
        graph->capacity = capacity;
    }
    struct node *kept = malloc(sizeof *kept);
    if (!kept)
        return false;
    *kept = node;
    kept->graph = graph;
    kept->index = graph->count;
    graph->nodes[graph->count++] = kept;
    graph->calls_host |= node.command->calls_host;
    return true;
}

void graph_drop_repeats(struct graph *graph, struct node_set *set)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < set->count; i++) {
        struct node *node = graph->nodes[set->nodes[i]];
        if (!node->is_marked)
            set->nodes[kept++] = set->nodes[i];
        node->is_marked = true;
    }
    set->count = kept;
    for (uint32_t i = 0; i < kept; i++)
        graph->nodes[set->nodes[i]]->is_marked = false;
}

struct sorting {
    struct node_set *dependants; /* of each node, the preferred first */
    uint32_t *unmet;             /* how many of its dependencies have not run */
    struct node_set roots;
};

static bool enlist(struct sorting *sorting, struct node *node)
{
    if (node->is_marked)
        return true;
    node->is_marked = true;
    const struct node_set *earlier = &node->dependencies;
    sorting->unmet[node->index] = earlier->count;
    for (uint32_t i = 0; i < earlier->count; i++)
        if (!node_set_add(&sorting->dependants[earlier->nodes[i]], &node->index, 1))
            return false;
    return earlier->count || node_set_add(&sorting->roots, &node->index, 1);
}

/* Branches keep the order of their capture, though an added node may now begin them. */
static bool enlist_all(struct sorting *sorting, const struct graph *graph)
{
    bool fits = true;
    for (uint32_t i = 0; i < graph->count; i++) {
        const struct node_set *earlier = &graph->nodes[i]->dependencies;
        for (uint32_t j = 0; j < earlier->count; j++)
            fits &= enlist(sorting, graph->nodes[earlier->nodes[j]]);
        fits &= enlist(sorting, graph->nodes[i]);
    }
    for (uint32_t i = 0; i < graph->count; i++)
        graph->nodes[i]->is_marked = false;
    return fits;
}

/* Depth first, so that no other branch comes between a node and one that waits for it alone. */
static bool sort(struct sorting *sorting, uint32_t *order, uint32_t count)
{
    uint32_t done = 0, top = count; /* the stack of ready nodes is the end of the order */
    for (uint32_t i = sorting->roots.count; i--;)
        order[--top] = sorting->roots.nodes[i];
    while (top < count) {
        uint32_t node = order[done++] = order[top++];
        const struct node_set *later = &sorting->dependants[node];
        for (uint32_t i = later->count; i--;)
            if (!--sorting->unmet[later->nodes[i]])
                order[--top] = later->nodes[i];
    }
    return done == count;
}

CUresult graph_settle_order(struct graph *graph)
{
    if (!graph->is_edited || graph->order || !graph->count)
        return CUDA_SUCCESS;
    struct sorting sorting = {.dependants = calloc(graph->count, sizeof(struct node_set)),
                              .unmet = calloc(graph->count, sizeof(uint32_t))};
    uint32_t *order = calloc(graph->count, sizeof *order);
    CUresult result = CUDA_ERROR_OUT_OF_MEMORY;
    if (order && sorting.dependants && sorting.unmet && enlist_all(&sorting, graph))
        result = sort(&sorting, order, graph->count) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    for (uint32_t i = 0; sorting.dependants && i < graph->count; i++)
        node_set_clear(&sorting.dependants[i]);
    node_set_clear(&sorting.roots);
    free(sorting.dependants);
    free(sorting.unmet);
    if (result)
        free(order);
    else
        graph->order = order;
    return result;
}

CUresult cuGraphDestroy(CUgraph handle)
{
    return context_destroy_object(&graph_kind, handle);
}

/* A node's handle is its address. */
static CUresult list_nodes(CUgraph handle, CUgraphNode *nodes, size_t *count)
{
    struct graph *graph;
    CUresult result = context_object(&graph_kind, handle, (void **)&graph);
    if (result)
        return result;
    if (!count || (nodes && !*count))
        return CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; nodes && i < *count; i++)
        nodes[i] = i < graph->count ? (CUgraphNode)graph->nodes[i] : NULL;
    *count = nodes ? min_u64(*count, graph->count) : graph->count;
    return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
    driver_lock();
    return driver_unlock(list_nodes(graph, nodes, count));
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type)
{
    static const CUgraphNodeType types[] = {
        [COMMAND_MARK] = CU_GRAPH_NODE_TYPE_EMPTY,
        [COMMAND_KERNEL] = CU_GRAPH_NODE_TYPE_KERNEL,
        [COMMAND_COPY] = CU_GRAPH_NODE_TYPE_MEMCPY,
        [COMMAND_MEMSET] = CU_GRAPH_NODE_TYPE_MEMSET,
        [COMMAND_HOST] = CU_GRAPH_NODE_TYPE_HOST,
        [COMMAND_GRAPH] = CU_GRAPH_NODE_TYPE_GRAPH,
        [COMMAND_WORDS] = CU_GRAPH_NODE_TYPE_BATCH_MEM_OP,
    };
    if (!node || !type)
        return CUDA_ERROR_INVALID_VALUE;
    *type = types[((const struct node *)node)->command->kind];
    return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeGetAttribute(CUgraphNode node, CUkernelNodeAttrID attribute,
                                       CUkernelNodeAttrValue *value)
{
    if (!node || !value || ((const struct node *)node)->command->kind != COMMAND_KERNEL)
        return CUDA_ERROR_INVALID_VALUE;
    const struct node *kernel = (const struct node *)node;
    if (attribute == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
        value->cooperative = kernel->command->shape[0] != 0;
    else if (attribute == CU_LAUNCH_ATTRIBUTE_PRIORITY)
        value->priority = kernel->priority;
    else if (attribute == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) /* this device launches none */
        value->clusterDim.x = value->clusterDim.y = value->clusterDim.z = 0;
    else
        return CUDA_ERROR_NOT_SUPPORTED;
    return CUDA_SUCCESS;
}
