/* Launching and updating captured graphs. */
#include "fixture.h"

static void begin(void)
{
    assert_ok(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
}

static void captured_work_runs_at_each_launch_and_not_before(void **state)
{
    (void)state;
    static atomic_int calls;
    begin();
    assert_ok(cudaMemsetAsync(words + 64, 0, 256, stream));
    for (int i = 0; i < 300; i++)
        launch_add(words, 1, 2, 64, stream);
    assert_ok(cudaLaunchHostFunc(stream, count_call, &calls));
    cudaGraphExec_t executable = finish_capture(stream);
    assert_words(words, 128, 0);
    for (int launches = 1; launches <= 3; launches++) {
        run_graph(executable);
        assert_int_equal(calls, launches);
        assert_words(words, 64, by_kernel(300 * launches));
        assert_words(words + 64, 64, by_kernel(300));
    }
    assert_ok(cudaGraphExecDestroy(executable));
}

static void assert_copies_happen_at_launch(uint32_t *host)
{
    begin();
    assert_ok(cudaMemcpyAsync(words, host, 4, cudaMemcpyHostToDevice, stream));
    launch_add(words, 100, 1, 1, stream);
    assert_ok(cudaMemcpyAsync(host + 1, words, 4, cudaMemcpyDeviceToHost, stream));
    cudaGraphExec_t executable = finish_capture(stream);
    for (host[0] = 1; host[0] <= 3; host[0]++) {
        run_graph(executable);
        assert_int_equal(host[1], host[0] + by_kernel(100));
    }
    assert_ok(cudaGraphExecDestroy(executable));
}

static void captured_copies_use_host_memory_as_it_is_at_launch(void **state)
{
    (void)state;
    static _Alignas(4096) uint32_t registered[1024];
    assert_copies_happen_at_launch(pinned);
    assert_ok(cudaHostRegister(registered, sizeof registered, 0));
    assert_copies_happen_at_launch(registered);
    assert_ok(cudaHostUnregister(registered));
}

static void branches_fork_and_join_through_events(void **state)
{
    (void)state;
    begin();
    launch_add(words, 1, 1, 2, stream);
    link_streams(stream, other_stream);
    assert_ok(cudaLaunchHostFunc(other_stream, stall, NULL));
    launch_add(words, 10, 1, 1, other_stream);
    launch_add(words + 1, 20, 1, 1, stream);
    link_streams(other_stream, stream);
    assert_ok(cudaMemcpyAsync(pinned, words, 8, cudaMemcpyDeviceToHost, stream));
    cudaGraphExec_t executable = finish_capture(stream);
    run_graph(executable);
    assert_int_equal(pinned[0], by_kernel(11));
    assert_int_equal(pinned[1], by_kernel(21));
    assert_ok(cudaGraphExecDestroy(executable));
}

static void a_launch_outlives_its_executable_graph(void **state)
{
    (void)state;
    static atomic_int calls;
    begin();
    assert_ok(cudaLaunchHostFunc(stream, stall, NULL));
    launch_add(words, 2, 1, 1, stream);
    assert_ok(cudaLaunchHostFunc(stream, count_call, &calls));
    cudaGraphExec_t executable = finish_capture(stream);
    assert_ok(cudaGraphLaunch(executable, stream));
    assert_ok(cudaGraphLaunch(executable, other_stream));
    assert_ok(cudaGraphExecDestroy(executable));
    assert_ok(cudaDeviceSynchronize());
    assert_int_equal(device_word(words), by_kernel(4));
    assert_int_equal(calls, 2);
}

/* Ends the capture, and offers it to the executable graph. */
static enum cudaGraphExecUpdateResult update(cudaGraphExec_t executable)
{
    cudaGraph_t graph;
    cudaGraphExecUpdateResultInfo info;
    assert_ok(cudaStreamEndCapture(stream, &graph));
    cudaError_t error = cudaGraphExecUpdate(executable, graph, &info);
    assert_fails(error, info.result ? cudaErrorGraphExecUpdateFailure : cudaSuccess);
    assert_ok(cudaGraphDestroy(graph));
    return info.result;
}

static void an_update_changes_arguments_shapes_and_host_functions(void **state)
{
    (void)state;
    static atomic_int old_calls, new_calls;
    begin();
    launch_add(words, 1, 1, 8, stream);
    assert_ok(cudaLaunchHostFunc(stream, count_call, &old_calls));
    cudaGraphExec_t executable = finish_capture(stream);
    run_graph(executable);
    begin();
    launch_add(words + 8, 5, 2, 16, stream);
    assert_ok(cudaLaunchHostFunc(stream, count_call, &new_calls));
    assert_int_equal(update(executable), cudaGraphExecUpdateSuccess);
    run_graph(executable);
    assert_words(words, 8, by_kernel(1));
    assert_words(words + 8, 32, by_kernel(5));
    assert_true(old_calls == 1 && new_calls == 1);
    assert_ok(cudaGraphExecDestroy(executable));
}

static void a_refused_update_leaves_the_graph_as_it_was(void **state)
{
    (void)state;
    begin();
    launch_add(words, 1, 1, 1, stream);
    cudaGraphExec_t executable = finish_capture(stream);
    begin();
    launch_add(words, 10, 1, 1, stream);
    launch_add(words, 10, 1, 1, stream);
    assert_int_equal(update(executable), cudaGraphExecUpdateErrorTopologyChanged);
    begin();
    assert_ok(cudaLaunchHostFunc(stream, stall, NULL));
    assert_int_equal(update(executable), cudaGraphExecUpdateErrorNodeTypeChanged);
    run_graph(executable);
    assert_int_equal(device_word(words), by_kernel(1));
    assert_ok(cudaGraphExecDestroy(executable));

    begin();
    launch_add(words, 1, 1, 1, stream);
    launch_add(words, 1, 1, 1, stream);
    executable = finish_capture(stream);
    begin();
    launch_add(words, 1, 1, 1, stream);
    assert_ok(cudaLaunchHostFunc(stream, stall, NULL));
    assert_int_equal(update(executable), cudaGraphExecUpdateErrorNodeTypeChanged);
    assert_ok(cudaGraphExecDestroy(executable));
}

static void a_built_graph_follows_its_edges_and_not_its_order_of_making(void **state)
{
    (void)state;
    static atomic_int calls;
    cudaGraph_t graph;
    cudaGraphNode_t download, kernel, upload, fill, host;
    uint32_t amount = 5;
    struct cudaKernelNodeParams adding = {add, {1, 1, 1}, {2, 1, 1}, 0, (void *[]){&words, &amount},
                                          NULL};
    assert_ok(cudaGraphCreate(&graph, 0));
    assert_ok(cudaGraphAddMemcpyNode1D(&download, graph, NULL, 0, pinned + 8, words, 8,
                                       cudaMemcpyDeviceToHost));
    assert_ok(cudaGraphAddKernelNode(&kernel, graph, NULL, 0, &adding));
    amount = 999;
    assert_ok(cudaGraphAddMemsetNode(&fill, graph, NULL, 0,
                                     &(struct cudaMemsetParams){words, 0, 70, 4, 2, 1}));
    assert_ok(cudaGraphAddMemcpyNode1D(&upload, graph, &fill, 1, words, pinned, 4,
                                       cudaMemcpyHostToDevice));
    assert_ok(cudaGraphAddHostNode(&host, graph, &download, 1,
                                   &(struct cudaHostNodeParams){count_call, &calls}));
    assert_ok(cudaGraphAddDependencies(graph, (cudaGraphNode_t[]){upload, kernel},
                                       (cudaGraphNode_t[]){kernel, download}, NULL, 2));
    cudaGraphExec_t executable;
    assert_ok(cudaGraphInstantiate(&executable, graph, 0));
    assert_ok(cudaGraphDestroy(graph));
    for (pinned[0] = 1; pinned[0] <= 2; pinned[0]++) {
        run_graph(executable);
        assert_int_equal(pinned[8], pinned[0] + by_kernel(5));
        assert_int_equal(pinned[9], 70 + by_kernel(5));
        assert_int_equal(calls, pinned[0]);
    }
    assert_ok(cudaGraphExecDestroy(executable));
}

static void a_nodes_ordinary_memory_may_be_partly_registered_later(void **state)
{
    (void)state;
    static _Alignas(4096) uint32_t ordinary[2048];
    cudaGraph_t graph;
    cudaGraphNode_t upload;
    cudaGraphExec_t executable;
    ordinary[2047] = 9;
    assert_ok(cudaGraphCreate(&graph, 0));
    assert_ok(cudaGraphAddMemcpyNode1D(&upload, graph, NULL, 0, words, ordinary, sizeof ordinary,
                                       cudaMemcpyHostToDevice));
    assert_ok(cudaHostRegister(ordinary, 4096, 0));
    assert_ok(cudaGraphInstantiate(&executable, graph, 0));
    run_graph(executable);
    assert_int_equal(device_word(words + 2047), 9);
    assert_ok(cudaGraphExecDestroy(executable));
    assert_ok(cudaGraphDestroy(graph));
    assert_ok(cudaHostUnregister(ordinary));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(captured_work_runs_at_each_launch_and_not_before),
        RUNTIME_TEST(captured_copies_use_host_memory_as_it_is_at_launch),
        RUNTIME_TEST(branches_fork_and_join_through_events),
        RUNTIME_TEST(a_launch_outlives_its_executable_graph),
        RUNTIME_TEST(an_update_changes_arguments_shapes_and_host_functions),
        RUNTIME_TEST(a_refused_update_leaves_the_graph_as_it_was),
        RUNTIME_TEST(a_built_graph_follows_its_edges_and_not_its_order_of_making),
        RUNTIME_TEST(a_nodes_ordinary_memory_may_be_partly_registered_later),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
