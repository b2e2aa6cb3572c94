#include "fixture.h"

static void begin(CUstream origin)
{
    assert_ok(cuStreamBeginCapture(origin, CU_STREAM_CAPTURE_MODE_RELAXED));
}

static CUgraph end(void)
{
    CUgraph graph;
    assert_ok(cuStreamEndCapture(stream, &graph));
    return graph;
}

static CUgraphExec instantiate(CUgraph graph)
{
    CUgraphExec executable;
    assert_ok(cuGraphInstantiateWithFlags(&executable, graph, 0));
    assert_ok(cuGraphDestroy(graph));
    return executable;
}

static void link_streams(CUstream from, CUstream to)
{
    assert_ok(cuEventRecord(event, from));
    assert_ok(cuStreamWaitEvent(to, event, 0));
}

static void assert_status(CUstream of, CUstreamCaptureStatus expected)
{
    CUstreamCaptureStatus status;
    assert_ok(cuStreamIsCapturing(of, &status));
    assert_int_equal(status, expected);
}

static void assert_ends_with(CUstream origin, CUresult expected)
{
    CUgraph graph;
    assert_int_equal(cuStreamEndCapture(origin, &graph), expected);
    assert_null(graph);
    assert_status(origin, CU_STREAM_CAPTURE_STATUS_NONE);
}

static void assert_invalidated(CUstream origin)
{
    assert_status(origin, CU_STREAM_CAPTURE_STATUS_INVALIDATED);
    assert_int_equal(set_word(1, origin), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    assert_ends_with(origin, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

static void captured_work_runs_at_each_launch_and_not_before(void **state)
{
    (void)state;
    static atomic_int calls;
    uint32_t source = 1, result = 0;
    begin(stream);
    assert_ok(cuMemcpyHtoDAsync(address_of(word), &source, 4, stream));
    link_streams(stream, other_stream);
    assert_status(other_stream, CU_STREAM_CAPTURE_STATUS_ACTIVE);
    assert_ok(cuLaunchHostFunc(other_stream, count_call, &calls));
    link_streams(other_stream, stream);
    assert_ok(cuMemcpyDtoHAsync(&result, address_of(word), 4, stream));
    CUgraphExec executable = instantiate(end());
    assert_status(other_stream, CU_STREAM_CAPTURE_STATUS_NONE);
    assert_int_equal(device_word(word), 0);

    for (source = 1; source <= 3; source++) {
        assert_ok(cuGraphLaunch(executable, other_stream));
        assert_ok(cuStreamSynchronize(other_stream));
        assert_int_equal(result, source);
        assert_int_equal(calls, source);
    }
}

static void a_fork_must_be_joined(void **state)
{
    (void)state;
    begin(stream);
    link_streams(stream, other_stream);
    assert_ok(set_word(1, other_stream));
    assert_ends_with(stream, CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
    assert_status(other_stream, CU_STREAM_CAPTURE_STATUS_NONE);
}

static void waiting_for_captured_work_invalidates_it(void **state)
{
    (void)state;
    begin(stream);
    assert_int_equal(cuStreamSynchronize(stream), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    assert_invalidated(stream);
    begin(stream);
    assert_int_equal(cuStreamQuery(stream), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    assert_invalidated(stream);
    begin(stream);
    assert_int_equal(cuCtxSynchronize(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    assert_invalidated(stream);
    begin(stream);
    assert_ok(cuEventRecord(event, stream));
    assert_int_equal(cuEventQuery(event), CUDA_ERROR_CAPTURED_EVENT);
    assert_invalidated(stream);
    assert_int_equal(cuStreamWaitEvent(stream, event, 0), CUDA_ERROR_INVALID_VALUE);
}

static void the_legacy_stream_is_unusable_while_a_blocking_stream_captures(void **state)
{
    (void)state;
    CUstreamCaptureStatus status;
    CUstream blocking = create_stream(0);
    begin(stream);
    assert_ok(set_word(1, NULL));
    begin(blocking);
    assert_int_equal(cuStreamIsCapturing(NULL, &status), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    assert_status(blocking, CU_STREAM_CAPTURE_STATUS_ACTIVE);
    assert_int_equal(set_word(1, NULL), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    assert_invalidated(blocking);
    assert_non_null(end());
    assert_int_equal(cuStreamBeginCapture(NULL, 0), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

static void dependencies_cannot_leave_a_capture(void **state)
{
    (void)state;
    assert_ok(cuEventRecord(event, other_stream));
    begin(stream);
    assert_int_equal(cuStreamWaitEvent(stream, event, 0), CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    assert_invalidated(stream);
    begin(stream);
    begin(other_stream);
    assert_ok(cuEventRecord(event, other_stream));
    assert_int_equal(cuStreamWaitEvent(stream, event, 0), CUDA_ERROR_STREAM_CAPTURE_MERGE);
    assert_invalidated(stream);
    assert_invalidated(other_stream);
}

static void *end_capture(void *result)
{
    CUgraph graph;
    cuCtxSetCurrent(context);
    *(CUresult *)result = cuStreamEndCapture(stream, &graph);
    return NULL;
}

static void a_capture_ends_where_it_began(void **state)
{
    (void)state;
    CUgraph graph;
    CUresult result;
    assert_ends_with(stream, CUDA_ERROR_ILLEGAL_STATE);
    begin(stream);
    assert_int_equal(cuStreamBeginCapture(stream, 0), CUDA_ERROR_ILLEGAL_STATE);
    link_streams(stream, other_stream);
    assert_int_equal(cuStreamEndCapture(other_stream, &graph), CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    assert_invalidated(stream);

    assert_ok(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    on_another_thread(end_capture, &result);
    assert_int_equal(result, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
    begin(stream);
    on_another_thread(end_capture, &result);
    assert_ok(result);
}

static void only_a_relaxed_capture_permits_pinning(void **state)
{
    (void)state;
    void *pinned;
    begin(other_stream);
    assert_ok(cuMemHostAlloc(&pinned, 8, 0));
    assert_ok(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    assert_int_equal(cuMemFreeHost(pinned), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    assert_invalidated(stream);
}

static void destroying_the_origin_ends_its_capture(void **state)
{
    (void)state;
    begin(stream);
    assert_ok(set_word(1, stream));
    link_streams(stream, other_stream);
    assert_ok(cuStreamDestroy(stream));
    assert_status(other_stream, CU_STREAM_CAPTURE_STATUS_NONE);
}

static CUgraph capture_memsets(uint32_t value, int count)
{
    begin(stream);
    for (int i = 0; i < count; i++)
        assert_ok(cuMemsetD32Async(address_of(word + value), value, 1, stream));
    return end();
}

static void an_update_changes_only_later_launches(void **state)
{
    (void)state;
    CUgraphExecUpdateResultInfo info;
    CUgraphExec executable = instantiate(capture_memsets(1, 1));
    assert_ok(cuLaunchHostFunc(stream, gate_hold, &gate));
    assert_ok(cuGraphLaunch(executable, stream));
    assert_ok(cuGraphExecUpdate(executable, capture_memsets(2, 1), &info));
    assert_ok(cuGraphLaunch(executable, other_stream));
    assert_ok(cuGraphExecDestroy(executable));
    stall(NULL);
    assert_int_equal(device_word(word + 2), 0); /* it follows the earlier launch */
    gate_open(&gate);
    assert_ok(cuStreamSynchronize(other_stream));
    assert_int_equal(device_word(word + 1), 1);
    assert_int_equal(device_word(word + 2), 2);
}

static void assert_update_fails(CUgraphExec executable, CUgraph graph, CUgraphExecUpdateResult why)
{
    CUgraphExecUpdateResultInfo info;
    assert_int_equal(cuGraphExecUpdate(executable, graph, &info),
                     CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    assert_int_equal(info.result, why);
}

static void an_update_keeps_the_graphs_shape(void **state)
{
    (void)state;
    CUgraphExec executable = instantiate(capture_memsets(1, 2));
    assert_update_fails(executable, capture_memsets(2, 3),
                        CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED);
    begin(stream);
    link_streams(stream, other_stream);
    assert_ok(set_word(2, stream));
    assert_ok(set_word(2, other_stream));
    link_streams(other_stream, stream);
    assert_update_fails(executable, end(), CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED);
    begin(stream);
    assert_ok(set_word(2, stream));
    assert_ok(cuLaunchHostFunc(stream, stall, NULL));
    assert_update_fails(executable, end(), CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED);
    begin(stream);
    assert_ok(set_word(2, stream));
    assert_ok(cuMemsetD2D8Async(address_of(word), 4, 2, 2, 2, stream));
    assert_update_fails(executable, end(), CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED);

    assert_ok(cuGraphLaunch(executable, NULL));
    assert_int_equal(device_word(word), 0);
    assert_int_equal(device_word(word + 1), 1);
}

static void a_captured_copy_can_be_given_another_source(void **state)
{
    (void)state;
    const uint32_t first = 1, second = 2;
    begin(stream);
    assert_ok(cuMemcpyHtoDAsync(address_of(word), &first, sizeof first, stream));
    CUgraph graph = end();
    CUgraphNode node;
    CUDA_MEMCPY3D copy;
    assert_ok(cuGraphGetNodes(graph, &node, &(size_t){1}));
    assert_ok(cuGraphMemcpyNodeGetParams(node, &copy));
    assert_int_equal(copy.srcMemoryType, CU_MEMORYTYPE_HOST);
    assert_ptr_equal(copy.srcHost, &first);
    copy.srcHost = &second;
    assert_ok(cuGraphMemcpyNodeSetParams(node, &copy));
    assert_ok(cuGraphLaunch(instantiate(graph), stream));
    assert_ok(cuStreamSynchronize(stream));
    assert_int_equal(device_word(word), second);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TEST(captured_work_runs_at_each_launch_and_not_before),
        DEVICE_TEST(a_fork_must_be_joined),
        DEVICE_TEST(waiting_for_captured_work_invalidates_it),
        DEVICE_TEST(the_legacy_stream_is_unusable_while_a_blocking_stream_captures),
        DEVICE_TEST(dependencies_cannot_leave_a_capture),
        DEVICE_TEST(a_capture_ends_where_it_began),
        DEVICE_TEST(only_a_relaxed_capture_permits_pinning),
        DEVICE_TEST(destroying_the_origin_ends_its_capture),
        DEVICE_TEST(an_update_changes_only_later_launches),
        DEVICE_TEST(an_update_keeps_the_graphs_shape),
        DEVICE_TEST(a_captured_copy_can_be_given_another_source),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
