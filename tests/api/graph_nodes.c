/* Joining the nodes of a graph, and reading a captured one's, as llama.cpp does from Hopper on. */
#include <pthread.h>
#include <stdlib.h>

#include "fixture.h"

/* A fill, the kernels, a copy and a host function. */
static cudaGraph_t capture(size_t kernels)
{
    static atomic_int calls;
    assert_ok(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    assert_ok(cudaMemsetAsync(words, 0, 4, stream));
    for (size_t i = 0; i < kernels; i++)
        launch_add(words, 1, 1, 1, stream);
    assert_ok(cudaMemcpyAsync(words + 1, words, 4, cudaMemcpyDeviceToDevice, stream));
    assert_ok(cudaLaunchHostFunc(stream, count_call, &calls));
    cudaGraph_t graph;
    assert_ok(cudaStreamEndCapture(stream, &graph));
    return graph;
}

static enum cudaGraphNodeType type_of(cudaGraphNode_t node)
{
    enum cudaGraphNodeType type;
    assert_ok(cudaGraphNodeGetType(node, &type));
    return type;
}

static void assert_nodes_of_capture(size_t kernels)
{
    cudaGraph_t graph = capture(kernels);
    size_t count = 0, of_type[cudaGraphNodeTypeCount] = {0};
    assert_ok(cudaGraphGetNodes(graph, NULL, &count));
    assert_int_equal(count, kernels + 3);
    cudaGraphNode_t *nodes = calloc(count, sizeof(cudaGraphNode_t));
    assert_ok(cudaGraphGetNodes(graph, nodes, &count));
    for (size_t i = 0; i < count; i++)
        of_type[type_of(nodes[i])]++;
    assert_int_equal(of_type[cudaGraphNodeTypeKernel], kernels);
    assert_int_equal(of_type[cudaGraphNodeTypeMemset], 1);
    assert_int_equal(of_type[cudaGraphNodeTypeMemcpy], 1);
    assert_int_equal(of_type[cudaGraphNodeTypeHost], 1);
    free(nodes);
    assert_ok(cudaGraphDestroy(graph));
}

static void each_captured_operation_is_a_node_of_its_type(void **state)
{
    (void)state;
    assert_nodes_of_capture(2);
    assert_nodes_of_capture(5000);
}

static void a_list_of_nodes_is_cut_or_padded_to_its_room(void **state)
{
    (void)state;
    cudaGraph_t graph = capture(1);
    cudaGraphNode_t few[2], all[5];
    size_t count = 2;
    assert_ok(cudaGraphGetNodes(graph, few, &count));
    assert_int_equal(count, 2);
    all[4] = few[0];
    count = 5;
    assert_ok(cudaGraphGetNodes(graph, all, &count));
    assert_int_equal(count, 4);
    assert_memory_equal(all, few, sizeof few);
    assert_null(all[4]);
    count = 0;
    assert_fails(cudaGraphGetNodes(graph, all, &count), cudaErrorInvalidValue);
    assert_ok(cudaGraphDestroy(graph));
}

static void an_empty_capture_has_no_nodes(void **state)
{
    (void)state;
    cudaGraph_t graph;
    assert_ok(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    assert_ok(cudaStreamEndCapture(stream, &graph));
    size_t count = 1;
    assert_ok(cudaGraphGetNodes(graph, NULL, &count));
    assert_int_equal(count, 0);
    assert_ok(cudaGraphDestroy(graph));
}

static void a_plain_kernel_has_no_cluster_and_other_nodes_no_attributes(void **state)
{
    (void)state;
    cudaGraph_t graph = capture(1);
    cudaGraphNode_t nodes[4];
    size_t count = 4;
    assert_ok(cudaGraphGetNodes(graph, nodes, &count));
    for (size_t i = 0; i < count; i++) {
        cudaLaunchAttributeValue value = {.clusterDim = {7, 7, 7}};
        cudaError_t status =
            cudaGraphKernelNodeGetAttribute(nodes[i], cudaLaunchAttributeClusterDimension, &value);
        if (type_of(nodes[i]) != cudaGraphNodeTypeKernel) {
            assert_fails(status, cudaErrorInvalidValue);
            continue;
        }
        assert_ok(status);
        assert_int_equal(value.clusterDim.x | value.clusterDim.y | value.clusterDim.z, 0);
    }
    assert_ok(cudaGraphDestroy(graph));
}

static void a_graph_whose_nodes_were_read_still_runs(void **state)
{
    (void)state;
    cudaGraph_t graph = capture(3);
    size_t count;
    assert_ok(cudaGraphGetNodes(graph, NULL, &count));
    cudaGraphExec_t executable;
    assert_ok(cudaGraphInstantiate(&executable, graph, 0));
    assert_ok(cudaGraphDestroy(graph));
    run_graph(executable);
    assert_computed_words(words, 2, 3);
    assert_ok(cudaGraphExecDestroy(executable));
}

static cudaError_t add_edge(cudaGraph_t graph, cudaGraphNode_t from, cudaGraphNode_t to)
{
    return cudaGraphAddDependencies(graph, &from, &to, NULL, 1);
}

static cudaGraph_t graph_of_empty_nodes(cudaGraphNode_t *nodes, size_t count)
{
    cudaGraph_t graph;
    assert_ok(cudaGraphCreate(&graph, 0));
    for (size_t i = 0; i < count; i++)
        assert_ok(cudaGraphAddEmptyNode(&nodes[i], graph, NULL, 0));
    return graph;
}

static void a_repeated_edge_is_refused(void **state)
{
    (void)state;
    cudaGraphNode_t nodes[3], added;
    cudaGraph_t graph = graph_of_empty_nodes(nodes, 3);
    assert_ok(add_edge(graph, nodes[0], nodes[1]));
    assert_fails(add_edge(graph, nodes[0], nodes[1]), cudaErrorInvalidValue);

    const cudaGraphNode_t first[] = {nodes[0], nodes[0]}, last[] = {nodes[2], nodes[2]};
    assert_fails(cudaGraphAddDependencies(graph, first, last, NULL, 2), cudaErrorInvalidValue);
    assert_fails(cudaGraphAddEmptyNode(&added, graph, first, 2), cudaErrorInvalidValue);
    size_t count;
    assert_ok(cudaGraphGetNodes(graph, NULL, &count));
    assert_int_equal(count, 3);

    const cudaGraphNode_t one_missing[] = {nodes[1], NULL};
    assert_fails(cudaGraphAddDependencies(graph, one_missing, last, NULL, 2),
                 cudaErrorInvalidValue);
    assert_ok(add_edge(graph, nodes[1], nodes[2]));
    assert_ok(cudaGraphDestroy(graph));
}

static void a_graph_with_a_cycle_cannot_be_instantiated(void **state)
{
    (void)state;
    cudaGraphNode_t nodes[4];
    cudaGraph_t graph = graph_of_empty_nodes(nodes, 4);
    for (size_t i = 0; i < 4; i++)
        assert_ok(add_edge(graph, nodes[i], nodes[i < 3 ? i + 1 : 1]));
    cudaGraphExec_t executable;
    assert_fails(cudaGraphInstantiate(&executable, graph, 0), cudaErrorInvalidValue);
    assert_ok(cudaGraphDestroy(graph));
}

static void *instantiate(void *graph)
{
    cudaGraphExec_t executable;
    return cudaGraphInstantiate(&executable, graph, 0) ? NULL : executable;
}

/* Each node follows the one that was added after it, so the first to be added writes last. */
static void a_deep_graph_needs_no_deep_stack(void **state)
{
    (void)state;
    enum {
        DEPTH = 8000
    };
    cudaGraph_t graph;
    cudaGraphNode_t node, later = NULL;
    assert_ok(cudaGraphCreate(&graph, 0));
    for (unsigned i = 1; i <= DEPTH; i++, later = node) {
        struct cudaMemsetParams fill = {words, 0, i, sizeof *words, 1, 1};
        assert_ok(i % 100 == 1 ? cudaGraphAddMemsetNode(&node, graph, NULL, 0, &fill)
                               : cudaGraphAddEmptyNode(&node, graph, NULL, 0));
        if (later)
            assert_ok(add_edge(graph, node, later));
    }
    pthread_attr_t attributes;
    pthread_t thread;
    void *executable;
    pthread_attr_init(&attributes);
    assert_ok(pthread_attr_setstacksize(&attributes, 128 << 10));
    assert_ok(pthread_create(&thread, &attributes, instantiate, graph));
    assert_ok(pthread_join(thread, &executable));
    pthread_attr_destroy(&attributes);
    assert_non_null(executable);
    run_graph(executable);
    assert_int_equal(device_word(words), 1);
    assert_ok(cudaGraphExecDestroy(executable));
    assert_ok(cudaGraphDestroy(graph));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(each_captured_operation_is_a_node_of_its_type),
        RUNTIME_TEST(a_list_of_nodes_is_cut_or_padded_to_its_room),
        RUNTIME_TEST(an_empty_capture_has_no_nodes),
        RUNTIME_TEST(a_plain_kernel_has_no_cluster_and_other_nodes_no_attributes),
        RUNTIME_TEST(a_graph_whose_nodes_were_read_still_runs),
        RUNTIME_TEST(a_repeated_edge_is_refused),
        RUNTIME_TEST(a_graph_with_a_cycle_cannot_be_instantiated),
        RUNTIME_TEST(a_deep_graph_needs_no_deep_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
