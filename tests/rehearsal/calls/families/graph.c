/* Graphs and their nodes. The detail of a graph or an executable says whether it was captured. */
#include "context.h"
#include "shapes.h"
#include "streams.h"

static int destroy_graph(const struct object *graph)
{
    return cuGraphDestroy(graph->value);
}

static int destroy_executable(const struct object *executable)
{
    return cuGraphExecDestroy(executable->value);
}

KIND(GRAPH, "graph", destroy_graph);
KIND(NODE, "node", NULL);
KIND(EXECUTABLE, "executable", destroy_executable);

static CUgraph open_graph(void)
{
    CUgraph graph = handle(GRAPH);
    if (picked(GRAPH)->detail)
        topic("nodes-of-captured-graphs");
    return graph;
}

static void hold(void *unused)
{
    (void)unused;
    hold_picked();
}

static CUgraphNode *new_node(void)
{
    on_success(hold, NULL);
    return found(NODE, GRAPH);
}

static bool is_in_graph(const struct object *node)
{
    return node->parent == picked(GRAPH);
}

/* A node's detail is its place in its graph. */
static size_t dependency_count;

/* Each node follows the last, so that no two race. */
static CUgraphNode *dependencies(void)
{
    CUgraphNode *nodes = scratch(2 * sizeof *nodes);
    const struct object *last = NULL;
    for (const struct object *each = NULL; (each = object_after(each, NODE));)
        if (is_in_graph(each) && (!last || each->detail > last->detail))
            last = each;
    dependency_count = last != NULL;
    if (!last)
        return NULL;
    model()->detail = last->detail + 1;
    say("%s", last->name);
    nodes[0] = last->value;
    if (wrong(1))
        nodes[dependency_count++] = one_in(3) ? (say("NULL"), NULL) : pick(NODE, NULL)->value;
    return or_null(nodes);
}

#define NEW_NODE new_node(), open_graph(), dependencies(), dependency_count

static CUgraphNode *edge_start(void)
{
    return GIVEN(CUgraphNode, pick(NODE, wrong(1) ? NULL : is_in_graph)->value);
}

static CUgraphNode *edge_end(void)
{
    return GIVEN(CUgraphNode, pick(NODE, is_in_graph)->value);
}

static CUDA_KERNEL_NODE_PARAMS *driver_kernel_node(void)
{
    CUfunction launched = handle(FUNCTION);
    dim3 g = grid(), b = block();
    unsigned shared = shared_size();
    return GIVEN(CUDA_KERNEL_NODE_PARAMS, launched, g.x, g.y, g.z, b.x, b.y, b.z, shared,
                 .kernelParams = kernel_arguments());
}

static struct cudaKernelNodeParams *runtime_kernel_node(void)
{
    const void *launched = kernel();
    dim3 g = grid(), b = block();
    unsigned shared = shared_size();
    return GIVEN(struct cudaKernelNodeParams, (void *)launched, g, b, shared,
                 .kernelParams = kernel_arguments());
}

static void *fill_node(void)
{
    CUdeviceptr place = SOURCE(ON_DEVICE);
    unsigned size = value(GOOD(1, 2, 4), BAD(3, 8));
    const struct box *box = draw_box(size, false);
    return GIVEN(CUDA_MEMSET_NODE_PARAMS, place, box->pitch, said(below(256)), size,
                 box->width / size, box->height);
}

static void *host_node(void)
{
    return GIVEN(CUDA_HOST_NODE_PARAMS, .fn = or_null(count_host_call));
}

static CUcontext current_context(void)
{
    CUcontext current;
    MUST(cuCtxGetCurrent(&current));
    say("current");
    return current;
}

static bool is_held(const struct object *object)
{
    return object->held;
}

static CUgraph listed_graph(void)
{
    CUgraph graph = handle(GRAPH);
    if (picked(GRAPH)->detail && object_draw(MEMORY, is_held))
        topic("nodes-of-captured-graphs");
    return graph;
}

struct node_list {
    CUgraphNode nodes[4];
    size_t count;
};

static struct node_list list;

static void show_list(void *nodes)
{
    say("%zu", list.count);
    for (size_t i = 0; nodes && i < COUNT_OF(list.nodes); i++)
        say_handle(list.nodes[i], NODE);
}

static CUgraphNode *out_nodes(void)
{
    list = (struct node_list){.count = between(0, COUNT_OF(list.nodes), NEVER_BAD)};
    CUgraphNode *nodes = one_in(2) ? list.nodes : (say("NULL"), NULL);
    on_success(show_list, nodes);
    return nodes;
}

static void show_results(void *unused)
{
    (void)unused;
    if (is_capturing(used_stream()))
        return;
    for (const struct object *each = NULL; (each = object_after(each, MEMORY));) {
        /* Parallel branches may have raced. */
        if (each->held && captures_have_overlapped())
            buffer_fill(each);
        else if (each->held)
            buffer_show(each);
    }
}

static CUgraphExec launched(void)
{
    if (has_several_contexts())
        topic("work-across-contexts");
    on_success(show_results, NULL);
    return handle(EXECUTABLE);
}

static void show_attribute(void *room)
{
    const CUlaunchAttributeValue *attribute = room;
    say("%u,%u,%u", attribute->clusterDim.x, attribute->clusterDim.y, attribute->clusterDim.z);
}

static CUgraph update(void)
{
    CUgraph graph = handle(GRAPH);
    if (graph && picked(EXECUTABLE)->kind && !(picked(GRAPH)->detail && picked(EXECUTABLE)->detail))
        topic("updates-of-built-graphs");
    return graph;
}

static void show_update(void *info)
{
    say("%d", ((CUgraphExecUpdateResultInfo *)info)->result);
}

#define NODE_ATTRIBUTE                                                                 \
    value(GOOD(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, \
               CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP),                               \
          BAD(CU_LAUNCH_ATTRIBUTE_IGNORE, 1000))
#define OUT_ATTRIBUTE output_for(show_attribute, sizeof(CUlaunchAttributeValue))
#define OUT_UPDATE output_for(show_update, sizeof(CUgraphExecUpdateResultInfo))
#define INSTANTIATE_FLAGS                                   \
    flags(CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH | \
          CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY)

CALL(USUAL, cuGraphCreate, made(GRAPH), flags(0));
CALL(USUAL, cudaGraphCreate, made(GRAPH), flags(0));
CALL(USUAL, cuGraphDestroy, ending(GRAPH));
CALL(USUAL, cudaGraphDestroy, ending(GRAPH));

CALL(RARE, cuGraphAddEmptyNode, NEW_NODE);
CALL(RARE, cudaGraphAddEmptyNode, NEW_NODE);
CALL(USUAL, cuGraphAddHostNode, NEW_NODE, host_node());
CALL(USUAL, cudaGraphAddHostNode, NEW_NODE, host_node());
CALL(USUAL, cuGraphAddKernelNode, NEW_NODE, driver_kernel_node());
CALL(USUAL, cudaGraphAddKernelNode, NEW_NODE, runtime_kernel_node());
CALL(USUAL, cuGraphAddMemsetNode, NEW_NODE, fill_node(), current_context());
CALL(USUAL, cudaGraphAddMemsetNode, NEW_NODE, fill_node());
CALL(USUAL, cuGraphAddMemcpyNode, NEW_NODE, driver_copy_3d(), current_context());
CALL(USUAL, cudaGraphAddMemcpyNode, NEW_NODE, runtime_copy_3d());
CALL(USUAL, cudaGraphAddMemcpyNode1D, NEW_NODE, target(MEMORY), source(MEMORY), length(1),
     direction());
CALL(RARE, cuGraphAddDependencies, open_graph(), edge_start(), edge_end(), NULL, said(1));
CALL(RARE, cudaGraphAddDependencies, open_graph(), edge_start(), edge_end(), NULL, said(1));
CALL(RARE, cuGraphGetNodes, listed_graph(), out_nodes(), or_null(&list.count));
CALL(RARE, cudaGraphGetNodes, listed_graph(), out_nodes(), or_null(&list.count));
CALL(RARE, cuGraphKernelNodeGetAttribute, handle(NODE), NODE_ATTRIBUTE, OUT_ATTRIBUTE);
CALL(RARE, cudaGraphKernelNodeGetAttribute, handle(NODE), NODE_ATTRIBUTE, OUT_ATTRIBUTE);
CALL(RARE, cuGraphNodeGetType, handle(NODE), OUT(CUgraphNodeType));
CALL(RARE, cudaGraphNodeGetType, handle(NODE), OUT(enum cudaGraphNodeType));

CALL(USUAL, cuGraphInstantiateWithFlags, made(EXECUTABLE), instantiated(), INSTANTIATE_FLAGS);
CALL(USUAL, cudaGraphInstantiate, made(EXECUTABLE), instantiated(), INSTANTIATE_FLAGS);
CALL(USUAL, cudaGraphInstantiateWithFlags, made(EXECUTABLE), instantiated(), INSTANTIATE_FLAGS);
CALL(USUAL, cuGraphExecDestroy, ending(EXECUTABLE));
CALL(USUAL, cudaGraphExecDestroy, ending(EXECUTABLE));
CALL(USUAL, cuGraphExecUpdate, handle(EXECUTABLE), update(), OUT_UPDATE);
CALL(USUAL, cudaGraphExecUpdate, handle(EXECUTABLE), update(), OUT_UPDATE);
CALL(RARE, cuGraphUpload, handle(EXECUTABLE), stream());
CALL(RARE, cudaGraphUpload, handle(EXECUTABLE), stream());
CALL(USUAL, cuGraphLaunch, launched(), launch_stream());
CALL(OFTEN, cudaGraphLaunch, launched(), launch_stream());
