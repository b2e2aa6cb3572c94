/* The order of work in streams, with events and host functions. */
#include "fixture.h"

static void streams_keep_their_flags_and_priority(void **state)
{
    (void)state;
    int least, greatest, priority;
    unsigned flags;
    cudaStream_t urgent;
    assert_ok(cudaDeviceGetStreamPriorityRange(&least, &greatest));
    assert_true(greatest <= least);
    observe(greatest);
    assert_ok(cudaStreamCreateWithPriority(&urgent, cudaStreamNonBlocking, greatest - 10));
    assert_ok(cudaStreamGetPriority(urgent, &priority));
    assert_ok(cudaStreamGetFlags(urgent, &flags));
    assert_int_equal(priority, greatest);
    assert_int_equal(flags, cudaStreamNonBlocking);
    assert_ok(cudaStreamDestroy(urgent));
    assert_fails(cudaStreamCreateWithFlags(&urgent, 0x80), cudaErrorInvalidValue);
}

static void queries_say_whether_work_is_done(void **state)
{
    (void)state;
    assert_ok(cudaEventQuery(event));
    assert_ok(cudaLaunchHostFunc(stream, gate_hold, &gate));
    launch_add(words, 1, 1, 1, stream);
    assert_ok(cudaEventRecord(event, stream));
    assert_fails(cudaStreamQuery(stream), cudaErrorNotReady);
    assert_fails(cudaEventQuery(event), cudaErrorNotReady);
    assert_ok(cudaStreamQuery(other_stream));
    gate_open(&gate);
    assert_ok(cudaEventSynchronize(event));
    assert_ok(cudaEventQuery(event));
    assert_int_equal(device_word(words), by_kernel(1));
}

static void polling_alone_reveals_a_download(void **state)
{
    (void)state;
    launch_add(words, 3, 1, 1, stream);
    assert_ok(cudaMemcpyAsync(pinned, words, 4, cudaMemcpyDeviceToHost, stream));
    cudaError_t error = cudaErrorNotReady;
    while (error == cudaErrorNotReady)
        error = cudaStreamQuery(stream);
    assert_fails(error, cudaSuccess);
    assert_int_equal(pinned[0], by_kernel(3));
}

static void the_legacy_stream_and_blocking_streams_wait_for_each_other(void **state)
{
    (void)state;
    cudaStream_t blocking;
    assert_ok(cudaStreamCreate(&blocking));
    assert_runs_in_order(blocking, NULL);
    assert_runs_in_order(cudaStreamLegacy, blocking);
    assert_runs_in_order(cudaStreamPerThread, NULL);
    assert_runs_in_order(NULL, cudaStreamPerThread);
    assert_ok(cudaStreamDestroy(blocking));
}

static void the_legacy_stream_ignores_non_blocking_streams(void **state)
{
    (void)state;
    assert_ok(cudaLaunchHostFunc(stream, gate_hold, &gate));
    launch_add(words, 1, 1, 1, stream);
    assert_int_equal(device_word(words), 0);
    gate_open(&gate);
}

static void querying_a_blocking_stream_proves_nothing_about_the_legacy_stream(void **state)
{
    (void)state;
    cudaStream_t blocking;
    cudaEvent_t long_done;
    void *block;
    assert_ok(cudaStreamCreate(&blocking));
    assert_ok(cudaEventCreate(&long_done));
    assert_ok(cudaMallocAsync(&block, 256, blocking));
    assert_ok(cudaEventRecord(long_done, stream));
    assert_ok(cudaDeviceSynchronize());
    assert_ok(cudaLaunchHostFunc(NULL, gate_hold, &gate));
    assert_ok(cudaEventRecord(event, NULL));

    /* Neither of these gives the stream work, so a driver may call it idle. */
    launch_add(words, 1, 1, 5000, blocking);
    assert_int_not_equal(cudaGetLastError(), cudaSuccess);
    (void)cudaStreamQuery(blocking);
    assert_fails(cudaEventQuery(event), cudaErrorNotReady);
    assert_ok(cudaStreamWaitEvent(blocking, long_done, 0));
    (void)cudaStreamQuery(blocking);
    assert_fails(cudaEventQuery(event), cudaErrorNotReady);

    assert_ok(cudaFreeAsync(block, blocking));
    assert_fails(cudaStreamQuery(blocking), cudaErrorNotReady);
    gate_open(&gate);
    assert_ok(cudaEventDestroy(long_done));
    assert_ok(cudaStreamDestroy(blocking));
}

static void a_wait_is_for_the_record_before_it(void **state)
{
    (void)state;
    assert_ok(cudaLaunchHostFunc(stream, stall, NULL));
    launch_add(words, 5, 1, 1, stream);
    link_streams(stream, other_stream);
    assert_ok(cudaEventRecord(event, NULL));
    assert_ok(cudaMemcpyAsync(pinned, words, 4, cudaMemcpyDeviceToHost, other_stream));
    assert_ok(cudaStreamSynchronize(other_stream));
    assert_int_equal(pinned[0], by_kernel(5));
}

static void work_outlives_its_stream_and_event(void **state)
{
    (void)state;
    cudaStream_t brief;
    cudaEvent_t done;
    assert_ok(cudaStreamCreateWithFlags(&brief, cudaStreamNonBlocking));
    assert_ok(cudaEventCreateWithFlags(&done, cudaEventDisableTiming));
    assert_ok(cudaLaunchHostFunc(brief, stall, NULL));
    launch_add(words, 8, 1, 1, brief);
    assert_ok(cudaEventRecord(done, brief));
    assert_ok(cudaStreamWaitEvent(stream, done, 0));
    assert_ok(cudaEventDestroy(done));
    assert_ok(cudaStreamDestroy(brief));
    assert_ok(cudaStreamSynchronize(stream));
    assert_int_equal(device_word(words), by_kernel(8));
}

static void events_time_the_work_between_them(void **state)
{
    (void)state;
    cudaEvent_t end, untimed;
    float milliseconds;
    assert_ok(cudaEventCreateWithFlags(&end, cudaEventBlockingSync));
    assert_ok(cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming));
    assert_ok(cudaEventRecord(event, stream));
    assert_fails(cudaEventElapsedTime(&milliseconds, event, end), cudaErrorInvalidResourceHandle);
    assert_ok(cudaLaunchHostFunc(stream, gate_hold, &gate));
    assert_ok(cudaLaunchHostFunc(stream, stall, NULL));
    assert_ok(cudaEventRecord(untimed, stream));
    assert_ok(cudaEventRecord(end, stream));
    assert_fails(cudaEventElapsedTime(&milliseconds, event, end), cudaErrorNotReady);
    gate_open(&gate);
    assert_ok(cudaEventSynchronize(end));
    assert_ok(cudaEventElapsedTime(&milliseconds, event, end));
    assert_true(milliseconds > 25);
    assert_fails(cudaEventElapsedTime(&milliseconds, event, untimed),
                 cudaErrorInvalidResourceHandle);
    assert_ok(cudaEventDestroy(end));
    assert_ok(cudaEventDestroy(untimed));
}

static void double_word(void *word)
{
    *(uint32_t *)word *= 2;
}

static void host_functions_take_their_turn_in_the_stream(void **state)
{
    (void)state;
    assert_ok(cudaMemsetAsync(words, 1, 1, stream));
    for (int i = 0; i < 10; i++) {
        launch_add(words, 1, 1, 1, stream);
        assert_ok(cudaMemcpyAsync(pinned, words, 4, cudaMemcpyDeviceToHost, stream));
        assert_ok(cudaLaunchHostFunc(stream, double_word, pinned));
        assert_ok(cudaMemcpyAsync(words, pinned, 4, cudaMemcpyHostToDevice, stream));
    }
    assert_ok(cudaDeviceSynchronize());
    assert_int_equal(device_word(words), 1024 + by_kernel(2046));
}

static void assert_done_after_uploads(cudaStream_t blocking)
{
    static const uint32_t zeros[WORD_COUNT];
    for (int i = 0; i < 200; i++) {
        assert_ok(cudaMemcpyAsync(words, zeros, sizeof zeros, cudaMemcpyHostToDevice, blocking));
        assert_ok(cudaStreamSynchronize(blocking));
        assert_ok(cudaStreamQuery(NULL));
    }
}

static void the_legacy_stream_is_done_once_every_blocking_stream_is(void **state)
{
    (void)state;
    cudaStream_t first, second;
    assert_ok(cudaStreamCreate(&first));
    assert_ok(cudaStreamCreate(&second));
    assert_done_after_uploads(first);

    /* The end of the second's work is seen only by way of another stream. */
    launch_add(words, 1, 1, 1, second);
    link_streams(second, stream);
    assert_ok(cudaStreamSynchronize(stream));
    assert_done_after_uploads(first);
    assert_ok(cudaStreamDestroy(second));
    assert_ok(cudaStreamDestroy(first));
}

static void an_event_for_other_processes_works_in_this_one(void **state)
{
    (void)state;
    cudaEvent_t shared;
    assert_fails(cudaEventCreateWithFlags(&shared, cudaEventInterprocess), cudaErrorInvalidValue);
    assert_ok(cudaEventCreateWithFlags(&shared, cudaEventInterprocess | cudaEventDisableTiming));
    assert_ok(cudaEventRecord(shared, stream));
    assert_ok(cudaEventSynchronize(shared));
    assert_ok(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    assert_fails(cudaEventRecord(shared, stream), cudaErrorStreamCaptureUnsupported);
    assert_ok(cudaGraphExecDestroy(finish_capture(stream)));
    assert_ok(cudaEventDestroy(shared));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(streams_keep_their_flags_and_priority),
        RUNTIME_TEST(queries_say_whether_work_is_done),
        RUNTIME_TEST(polling_alone_reveals_a_download),
        RUNTIME_TEST(the_legacy_stream_and_blocking_streams_wait_for_each_other),
        RUNTIME_TEST(the_legacy_stream_ignores_non_blocking_streams),
        RUNTIME_TEST(querying_a_blocking_stream_proves_nothing_about_the_legacy_stream),
        RUNTIME_TEST(a_wait_is_for_the_record_before_it),
        RUNTIME_TEST(work_outlives_its_stream_and_event),
        RUNTIME_TEST(events_time_the_work_between_them),
        RUNTIME_TEST(host_functions_take_their_turn_in_the_stream),
        RUNTIME_TEST(the_legacy_stream_is_done_once_every_blocking_stream_is),
        RUNTIME_TEST(an_event_for_other_processes_works_in_this_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
