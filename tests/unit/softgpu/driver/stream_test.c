#include <pthread.h>
#include <unistd.h>

#include "fixture.h"

static void a_held_stream_stops_no_other(void **state)
{
    (void)state;
    assert_ok(cuLaunchHostFunc(stream, gate_hold, &gate));
    assert_ok(cuEventRecord(event, stream));
    gate_await_arrival(&gate);
    assert_ok(set_word(1, other_stream));
    assert_ok(cuStreamSynchronize(other_stream));
    assert_int_equal(device_word(word), 1);
    assert_int_equal(cuStreamQuery(stream), CUDA_ERROR_NOT_READY);
    assert_int_equal(cuEventQuery(event), CUDA_ERROR_NOT_READY);
    gate_open(&gate);
    assert_ok(cuEventSynchronize(event));
    assert_ok(cuStreamQuery(stream));
}

static void assert_runs_in_order(CUstream first, CUstream second)
{
    assert_ok(cuLaunchHostFunc(first, stall, NULL));
    assert_ok(set_word(1, first));
    assert_ok(set_word(2, second));
    assert_ok(cuCtxSynchronize());
    assert_int_equal(device_word(word), 2);
}

static void the_legacy_stream_and_blocking_streams_wait_for_each_other(void **state)
{
    (void)state;
    CUstream blocking = create_stream(0);
    assert_runs_in_order(blocking, NULL);
    assert_runs_in_order(CU_STREAM_LEGACY, blocking);

    assert_ok(cuLaunchHostFunc(blocking, gate_hold, &gate));
    assert_int_equal(cuStreamQuery(NULL), CUDA_ERROR_NOT_READY);
    assert_ok(cuLaunchHostFunc(blocking, stall, NULL));
    gate_open(&gate);
    assert_ok(cuStreamSynchronize(NULL));
    assert_ok(cuStreamQuery(blocking));
}

static void a_wait_is_for_the_record_before_it(void **state)
{
    (void)state;
    assert_ok(cuLaunchHostFunc(stream, stall, NULL));
    assert_ok(set_word(1, stream));
    assert_ok(cuEventRecord(event, stream));
    assert_ok(cuStreamWaitEvent(other_stream, event, 0));
    assert_ok(cuEventRecord(event, NULL));
    assert_ok(set_word(2, other_stream));
    assert_ok(cuCtxSynchronize());
    assert_int_equal(device_word(word), 2);
}

static void work_in_flight_outlives_its_stream_and_event(void **state)
{
    (void)state;
    assert_ok(cuLaunchHostFunc(stream, gate_hold, &gate));
    assert_ok(set_word(1, stream));
    assert_ok(cuEventRecord(event, stream));
    assert_ok(cuStreamWaitEvent(other_stream, event, 0));
    assert_ok(cuMemcpyDtoDAsync(address_of(word + 1), address_of(word), 4, other_stream));
    assert_ok(cuStreamDestroy(stream));
    assert_ok(cuStreamDestroy(other_stream));
    assert_ok(cuEventDestroy(event));
    gate_open(&gate);
    assert_ok(cuCtxSynchronize());
    assert_words(word, 2, 1);
}

static void events_time_only_finished_records(void **state)
{
    (void)state;
    CUevent end, untimed;
    float milliseconds;
    assert_ok(cuEventCreate(&end, 0));
    assert_ok(cuEventCreate(&untimed, CU_EVENT_DISABLE_TIMING));
    assert_ok(cuEventRecord(event, stream));
    assert_ok(cuEventRecord(untimed, stream));
    assert_int_equal(cuEventElapsedTime(&milliseconds, event, end), CUDA_ERROR_INVALID_HANDLE);
    assert_int_equal(cuEventElapsedTime(&milliseconds, event, untimed), CUDA_ERROR_INVALID_HANDLE);
    assert_ok(cuLaunchHostFunc(stream, gate_hold, &gate));
    assert_ok(cuLaunchHostFunc(stream, stall, NULL));
    assert_ok(cuEventRecord(end, stream));
    assert_int_equal(cuEventElapsedTime(&milliseconds, event, end), CUDA_ERROR_NOT_READY);
    gate_open(&gate);
    assert_ok(cuEventSynchronize(end));
    assert_ok(cuEventElapsedTime(&milliseconds, event, end));
    assert_true(milliseconds >= 30);
}

static void call_the_driver(void *result)
{
    *(CUresult *)result = cuCtxSynchronize();
}

static void a_host_function_may_not_call_the_driver(void **state)
{
    (void)state;
    CUresult result = CUDA_SUCCESS;
    assert_ok(cuLaunchHostFunc(stream, call_the_driver, &result));
    assert_ok(cuStreamSynchronize(stream));
    assert_int_equal(result, CUDA_ERROR_NOT_PERMITTED);
}

static void *submit_and_wait(void *counter)
{
    bool failed = cuCtxSetCurrent(context);
    for (int i = 0; i < 100 && !failed; i++) {
        CUstream own;
        failed = cuStreamCreateWithPriority(&own, 0, 0) ||
                 cuLaunchHostFunc(own, count_call, counter) ||
                 cuLaunchHostFunc(NULL, count_call, counter) ||
                 (i % 2 ? cuStreamSynchronize(own) : cuCtxSynchronize()) || cuStreamDestroy(own);
    }
    return NULL;
}

static void threads_share_a_context(void **state)
{
    (void)state;
    static atomic_int calls;
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_ok(pthread_create(&threads[i], NULL, submit_and_wait, &calls));
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_ok(pthread_join(threads[i], NULL));
    assert_ok(cuCtxSynchronize());
    assert_int_equal(calls, 800);
}

static atomic_uint uploads;

static void *upload_128_mib(void *unused)
{
    static const uint8_t piece[64 * KIB] = {7};
    cuCtxSetCurrent(context);
    while (uploads < 2048 && !cuMemcpyHtoDAsync(address_of(word), piece, sizeof piece, stream))
        uploads++;
    return unused;
}

static void a_full_queue_holds_up_its_caller_and_no_idle_stream(void **state)
{
    (void)state;
    pthread_t uploader;
    assert_ok(cuLaunchHostFunc(stream, gate_hold, &gate));
    assert_ok(pthread_create(&uploader, NULL, upload_128_mib, NULL));
    while (uploads < 1000 && !gate.gave_way)
        usleep(1000);
    stall(NULL);
    assert_ok(set_word(1, other_stream));
    assert_ok(cuStreamSynchronize(other_stream));
    assert_in_range(uploads, 1000, 1024);
    gate_open(&gate);
    assert_ok(pthread_join(uploader, NULL));
    assert_ok(cuStreamSynchronize(stream));
    assert_int_equal(uploads, 2048);
    assert_int_equal(device_word(word), 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TEST(a_held_stream_stops_no_other),
        DEVICE_TEST(the_legacy_stream_and_blocking_streams_wait_for_each_other),
        DEVICE_TEST(a_wait_is_for_the_record_before_it),
        DEVICE_TEST(work_in_flight_outlives_its_stream_and_event),
        DEVICE_TEST(events_time_only_finished_records),
        DEVICE_TEST(a_host_function_may_not_call_the_driver),
        DEVICE_TEST(a_full_queue_holds_up_its_caller_and_no_idle_stream),
        DEVICE_TEST(threads_share_a_context),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
