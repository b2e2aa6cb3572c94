/* What may and may not be done while a stream captures. */
#include "fixture.h"

static enum cudaStreamCaptureStatus status_of(cudaStream_t of)
{
    enum cudaStreamCaptureStatus status;
    assert_ok(cudaStreamIsCapturing(of, &status));
    return status;
}

static void begin(cudaStream_t origin, enum cudaStreamCaptureMode mode)
{
    assert_ok(cudaStreamBeginCapture(origin, mode));
    launch_add(words, 1, 1, 1, origin);
    assert_int_equal(status_of(origin), cudaStreamCaptureStatusActive);
}

static void assert_ends_with(cudaStream_t origin, cudaError_t expected)
{
    cudaGraph_t graph = NULL;
    assert_fails(cudaStreamEndCapture(origin, &graph), expected);
    assert_int_equal(status_of(origin), cudaStreamCaptureStatusNone);
    if (expected)
        assert_null(graph);
    else
        assert_ok(cudaGraphDestroy(graph));
}

static void assert_invalidated(cudaStream_t origin)
{
    assert_int_equal(status_of(origin), cudaStreamCaptureStatusInvalidated);
    assert_fails(cudaMemsetAsync(words, 1, 4, origin), cudaErrorStreamCaptureInvalidated);
    assert_ends_with(origin, cudaErrorStreamCaptureInvalidated);
    assert_int_equal(device_word(words), 0);
}

static void a_capture_begins_once_and_ends_once(void **state)
{
    (void)state;
    assert_fails(cudaStreamBeginCapture(cudaStreamLegacy, cudaStreamCaptureModeRelaxed),
                 cudaErrorStreamCaptureUnsupported);
    assert_ends_with(stream, cudaErrorIllegalState);
    begin(stream, cudaStreamCaptureModeRelaxed);
    assert_fails(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed),
                 cudaErrorIllegalState);
    assert_ends_with(stream, cudaSuccess);
}

static void waiting_for_captured_work_invalidates_it(void **state)
{
    (void)state;
    begin(stream, cudaStreamCaptureModeRelaxed);
    assert_fails(cudaStreamSynchronize(stream), cudaErrorStreamCaptureUnsupported);
    assert_invalidated(stream);
    begin(stream, cudaStreamCaptureModeRelaxed);
    assert_fails(cudaStreamQuery(stream), cudaErrorStreamCaptureUnsupported);
    assert_invalidated(stream);
    begin(stream, cudaStreamCaptureModeRelaxed);
    assert_fails(cudaDeviceSynchronize(), cudaErrorStreamCaptureUnsupported);
    assert_invalidated(stream);
    begin(stream, cudaStreamCaptureModeRelaxed);
    assert_ok(cudaEventRecord(event, stream));
    assert_fails(cudaEventSynchronize(event), cudaErrorCapturedEvent);
    assert_invalidated(stream);
}

static void a_fork_must_be_joined(void **state)
{
    (void)state;
    begin(stream, cudaStreamCaptureModeRelaxed);
    link_streams(stream, other_stream);
    assert_int_equal(status_of(other_stream), cudaStreamCaptureStatusActive);
    launch_add(words, 1, 1, 1, other_stream);
    assert_ends_with(stream, cudaErrorStreamCaptureUnjoined);
}

static void a_capture_cannot_wait_for_outside_work(void **state)
{
    (void)state;
    launch_add(words, 0, 1, 1, other_stream);
    assert_ok(cudaEventRecord(event, other_stream));
    begin(stream, cudaStreamCaptureModeRelaxed);
    assert_fails(cudaStreamWaitEvent(stream, event, 0), cudaErrorStreamCaptureIsolation);
    assert_invalidated(stream);
}

static void the_legacy_stream_is_unusable_while_a_blocking_stream_captures(void **state)
{
    (void)state;
    cudaStream_t blocking;
    enum cudaStreamCaptureStatus status;
    assert_ok(cudaStreamCreate(&blocking));
    begin(blocking, cudaStreamCaptureModeRelaxed);
    assert_fails(cudaStreamIsCapturing(NULL, &status), cudaErrorStreamCaptureImplicit);
    assert_int_equal(status_of(blocking), cudaStreamCaptureStatusActive);
    assert_fails(cudaMemsetAsync(words, 1, 4, NULL), cudaErrorStreamCaptureImplicit);
    assert_invalidated(blocking);
    assert_ok(cudaStreamDestroy(blocking));
}

static void other_streams_go_on_during_a_capture(void **state)
{
    (void)state;
    begin(stream, cudaStreamCaptureModeRelaxed);
    pinned[0] = 3;
    assert_ok(cudaMemcpyAsync(words, pinned, 4, cudaMemcpyHostToDevice, cudaStreamPerThread));
    assert_ok(cudaStreamSynchronize(cudaStreamPerThread));
    launch_add(words, 1, 1, 1, stream);
    launch_add(words, 10, 1, 1, other_stream);
    assert_ok(cudaStreamSynchronize(other_stream));
    cudaGraphExec_t executable = finish_capture(stream);
    assert_int_equal(device_word(words), 3 + by_kernel(10));
    run_graph(executable);
    assert_int_equal(device_word(words), 3 + by_kernel(12));
    assert_ok(cudaGraphExecDestroy(executable));
}

struct allocation {
    void *memory;
    cudaError_t error;
};

static void *allocate(void *argument)
{
    struct allocation *allocation = argument;
    allocation->error = cudaMalloc(&allocation->memory, 256);
    return NULL;
}

static void check_allocation(enum cudaStreamCaptureMode mode, bool elsewhere, bool permitted)
{
    struct allocation allocation = {0};
    begin(stream, mode);
    if (elsewhere)
        on_another_thread(allocate, &allocation);
    else
        allocate(&allocation);
    assert_fails(allocation.error, permitted ? cudaSuccess : cudaErrorStreamCaptureUnsupported);
    assert_ends_with(stream, permitted ? cudaSuccess : cudaErrorStreamCaptureInvalidated);
    if (permitted)
        device_free(allocation.memory);
}

static void the_mode_decides_which_threads_may_allocate(void **state)
{
    (void)state;
    check_allocation(cudaStreamCaptureModeGlobal, false, false);
    check_allocation(cudaStreamCaptureModeGlobal, true, false);
    check_allocation(cudaStreamCaptureModeThreadLocal, false, false);
    check_allocation(cudaStreamCaptureModeThreadLocal, true, true);
    check_allocation(cudaStreamCaptureModeRelaxed, false, true);
}

static void a_thread_can_exempt_itself(void **state)
{
    (void)state;
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    assert_ok(cudaThreadExchangeStreamCaptureMode(&mode));
    assert_int_equal(mode, cudaStreamCaptureModeGlobal);
    check_allocation(cudaStreamCaptureModeGlobal, false, true);
    assert_ok(cudaThreadExchangeStreamCaptureMode(&mode));
}

static void *end_capture(void *error)
{
    cudaGraph_t graph = NULL;
    *(cudaError_t *)error = cudaStreamEndCapture(stream, &graph);
    if (graph)
        *(cudaError_t *)error = cudaGraphDestroy(graph);
    return NULL;
}

/* Last, because the state of the stream afterwards is not documented. */
static void only_a_relaxed_capture_may_end_on_another_thread(void **state)
{
    (void)state;
    cudaError_t error;
    begin(stream, cudaStreamCaptureModeRelaxed);
    on_another_thread(end_capture, &error);
    assert_ok(error);
    begin(stream, cudaStreamCaptureModeThreadLocal);
    on_another_thread(end_capture, &error);
    assert_int_equal(error, cudaErrorStreamCaptureWrongThread);
    if (status_of(stream) != cudaStreamCaptureStatusNone)
        end_capture(&error);
    (void)cudaGetLastError();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(a_capture_begins_once_and_ends_once),
        RUNTIME_TEST(waiting_for_captured_work_invalidates_it),
        RUNTIME_TEST(a_fork_must_be_joined),
        RUNTIME_TEST(a_capture_cannot_wait_for_outside_work),
        RUNTIME_TEST(the_legacy_stream_is_unusable_while_a_blocking_stream_captures),
        RUNTIME_TEST(other_streams_go_on_during_a_capture),
        RUNTIME_TEST(the_mode_decides_which_threads_may_allocate),
        RUNTIME_TEST(a_thread_can_exempt_itself),
        RUNTIME_TEST(only_a_relaxed_capture_may_end_on_another_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
