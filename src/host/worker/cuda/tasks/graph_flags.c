#include "host/worker/cuda/tasks/graph_flags.h"

#include <stdlib.h>

struct node {
    CUgraphNode driver;
    bool waits;
    CUgraphNode *earlier;
    CUgraphEdgeData *edges;
    size_t earlier_count, later_count;
    struct node *later, *next; /* one that depends on it; the next in its run */
    bool has_previous;

    /* The last of a run has these. */
    size_t flag;
    CUgraphNode lowering;
};

struct outline {
    struct node *nodes;      /* in the driver's order, which an update goes by */
    struct node **by_handle; /* sorted */
    size_t count, waits, runs;
};

static int compare_nodes(const void *a, const void *b)
{
    uintptr_t first = (uintptr_t)(*(struct node *const *)a)->driver;
    uintptr_t second = (uintptr_t)(*(struct node *const *)b)->driver;
    return (first > second) - (first < second);
}

static struct node *find_node(const struct outline *outline, CUgraphNode driver)
{
    const struct node *key = &(struct node){.driver = driver};
    return *(struct node **)bsearch(&key, outline->by_handle, outline->count, sizeof(struct node *),
                                    compare_nodes);
}

static CUresult read_nodes(struct outline *outline, CUgraph graph)
{
    size_t count = 0;
    CUresult status = backend.cuGraphGetNodes(graph, NULL, &count);
    if (status != CUDA_SUCCESS || !count)
        return status;
    CUgraphNode *handles = calloc(count, sizeof(CUgraphNode));
    outline->nodes = calloc(count, sizeof(struct node));
    outline->by_handle = calloc(count, sizeof(struct node *));
    status = handles && outline->nodes && outline->by_handle
                 ? backend.cuGraphGetNodes(graph, handles, &count)
                 : CUDA_ERROR_OUT_OF_MEMORY;
    for (size_t i = 0; i < count && status == CUDA_SUCCESS; i++) {
        CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
        status = backend.cuGraphNodeGetType(handles[i], &type);
        bool waits = type == CU_GRAPH_NODE_TYPE_HOST || type == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP;
        outline->nodes[i] = (struct node){.driver = handles[i], .waits = waits};
        outline->by_handle[outline->count++] = &outline->nodes[i];
        outline->waits += waits;
    }
    free(handles);
    if (status == CUDA_SUCCESS)
        qsort(outline->by_handle, outline->count, sizeof(struct node *), compare_nodes);
    return status;
}

/* Their order is kept, as an update pairs nodes by it. */
static CUresult read_dependencies(const struct outline *outline, struct node *node)
{
    size_t count = 0;
    CUresult status = backend.cuGraphNodeGetDependencies_v2(node->driver, NULL, NULL, &count);
    if (status != CUDA_SUCCESS || !count)
        return status;
    node->earlier = calloc(count, sizeof(CUgraphNode));
    node->edges = calloc(count, sizeof *node->edges);
    status = node->earlier && node->edges ? backend.cuGraphNodeGetDependencies_v2(
                                                node->driver, node->earlier, node->edges, &count)
                                          : CUDA_ERROR_OUT_OF_MEMORY;
    while (status == CUDA_SUCCESS && node->earlier_count < count) {
        struct node *earlier = find_node(outline, node->earlier[node->earlier_count++]);
        earlier->later = node;
        earlier->later_count++;
    }
    return status;
}

/* A run has no fork or join, so once it has begun it waits for nothing else. */
static void find_runs(struct outline *outline)
{
    outline->runs = outline->count - outline->waits;
    for (struct node *node = outline->nodes; node < outline->nodes + outline->count; node++) {
        if (node->waits || node->later_count != 1 || node->later->waits ||
            node->later->earlier_count != 1)
            continue;
        node->next = node->later;
        node->next->has_previous = true;
        outline->runs--;
    }
}

struct editor {
    CUgraph graph;
    CUcontext context;
    const _Atomic uint32_t *flags;
};

static CUresult add_write(const struct editor *editor, size_t flag, uint32_t value,
                          const CUgraphNode *earlier, size_t count, CUgraphNode *added)
{
    CUstreamBatchMemOpParams step = {.writeValue = {.operation = CU_STREAM_MEM_OP_WRITE_VALUE_32,
                                                    .address = (uintptr_t)&editor->flags[flag],
                                                    .value = value}};
    CUDA_BATCH_MEM_OP_NODE_PARAMS batch = {.ctx = editor->context, .count = 1, .paramArray = &step};
    return backend.cuGraphAddBatchMemOpNode(added, editor->graph, earlier, count, &batch);
}

static CUresult add_edge(const struct editor *editor, CUgraphNode from, CUgraphNode to)
{
    return backend.cuGraphAddDependencies_v2(editor->graph, &from, &to, NULL, 1);
}

static CUresult add_lowerings(struct outline *outline, const struct editor *editor)
{
    CUresult status = CUDA_SUCCESS;
    size_t runs = 0;
    for (size_t i = 0; i < outline->count && status == CUDA_SUCCESS; i++) {
        struct node *node = &outline->nodes[i];
        if (node->waits || node->next)
            continue;
        node->flag = runs++;
        status = add_write(editor, node->flag, 0, &node->driver, 1, &node->lowering);
    }
    return status;
}

static const struct node *last_of_run(const struct node *node)
{
    while (node->next)
        node = node->next;
    return node;
}

/*
 * The old edges go, or the driver would see forks, and might put a flag's write in another of its
 * queues, behind a wait.
 */
static CUresult reconnect(const struct outline *outline, const struct editor *editor,
                          struct node *node)
{
    CUresult status = CUDA_SUCCESS;
    for (size_t i = 0; i < node->earlier_count && status == CUDA_SUCCESS; i++) {
        CUgraphNode *earlier = &node->earlier[i], lowering = find_node(outline, *earlier)->lowering;
        status = backend.cuGraphRemoveDependencies_v2(editor->graph, earlier, &node->driver,
                                                      &node->edges[i], 1);
        *earlier = lowering ? lowering : *earlier;
        if (status == CUDA_SUCCESS && node->waits)
            status = add_edge(editor, *earlier, node->driver);
    }
    if (status != CUDA_SUCCESS || node->waits)
        return status;
    CUgraphNode raising;
    status =
        add_write(editor, last_of_run(node)->flag, 1, node->earlier, node->earlier_count, &raising);
    return status == CUDA_SUCCESS ? add_edge(editor, raising, node->driver) : status;
}

static CUresult add_flags(struct graph_flags *flags, struct call *call, struct outline *outline)
{
    find_runs(outline);
    if (!outline->runs)
        return CUDA_SUCCESS;
    uint64_t size = outline->runs * sizeof(uint32_t);
    CUresult status = mirror_take(call, &(struct transfer){.size = size}, &flags->mirror);
    if (status != CUDA_SUCCESS)
        return status;
    flags->running.words = memset(flags->mirror->buffer.memory, 0, size);
    flags->running.count = outline->runs;
    struct editor editor = {flags->graph, call->context->driver, flags->running.words};
    status = add_lowerings(outline, &editor);
    for (size_t i = 0; i < outline->count && status == CUDA_SUCCESS; i++)
        if (!outline->nodes[i].has_previous)
            status = reconnect(outline, &editor, &outline->nodes[i]);
    return status;
}

CUresult graph_flags_open(struct graph_flags *flags, struct call *call, CUgraph original)
{
    *flags = (struct graph_flags){0};
    struct outline outline = {0};
    CUresult status = backend.cuGraphClone(&flags->graph, original);
    /* One in which a library allocates memory cannot be copied. It counts as running throughout. */
    if (status == CUDA_ERROR_NOT_SUPPORTED) {
        static const _Atomic uint32_t raised = 1;
        *flags = (struct graph_flags){.running = {&raised, 1}};
        return CUDA_SUCCESS;
    }
    if (status == CUDA_SUCCESS)
        status = read_nodes(&outline, flags->graph);
    for (size_t i = 0; i < outline.count && outline.waits && status == CUDA_SUCCESS; i++)
        status = read_dependencies(&outline, &outline.nodes[i]);
    if (status == CUDA_SUCCESS && outline.waits)
        status = add_flags(flags, call, &outline);
    if (status != CUDA_SUCCESS || !outline.waits)
        graph_flags_close(flags, call->context);
    for (size_t i = 0; i < outline.count; i++) {
        free(outline.nodes[i].earlier);
        free(outline.nodes[i].edges);
    }
    free(outline.nodes);
    free(outline.by_handle);
    return status;
}

void graph_flags_close(struct graph_flags *flags, struct context *context)
{
    if (flags->graph)
        backend.cuGraphDestroy(flags->graph);
    if (flags->mirror)
        mirror_give_back(context, flags->mirror);
    *flags = (struct graph_flags){0};
}
