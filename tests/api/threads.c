/* Threads that wait, while others use the same objects. */
#include <pthread.h>
#include <stdlib.h>

#include "fixture.h"

static atomic_bool returned;

static void *wait_for_event(void *unused)
{
    returned = cudaEventSynchronize(event) == cudaSuccess;
    return unused;
}

static void a_wait_for_an_event_ignores_a_later_record(void **state)
{
    (void)state;
    assert_ok(cudaLaunchHostFunc(stream, gate_hold, &gate));
    assert_ok(cudaEventRecord(event, stream));
    pthread_t waiter;
    assert_ok(pthread_create(&waiter, NULL, wait_for_event, NULL));
    stall(NULL);
    assert_ok(cudaEventRecord(event, other_stream));
    stall(NULL);
    assert_int_equal(cudaStreamQuery(stream), cudaErrorNotReady);
    gate_open(&gate);
    pthread_join(waiter, NULL);
    assert_true(returned);
}

enum {
    LONG_COPY = 4 * MEBIBYTE
};

static void *download(void *source)
{
    void *target = malloc(LONG_COPY);
    cudaError_t status = cudaMemcpyAsync(target, source, LONG_COPY, cudaMemcpyDeviceToHost, stream);
    free(target);
    return (void *)(intptr_t)status;
}

static void long_copies_behind_a_busy_stream_hold_up_no_other_copy(void **state)
{
    (void)state;
    void *source = device_alloc(LONG_COPY), *status;
    assert_ok(cudaLaunchHostFunc(stream, gate_hold, &gate));
    pthread_t threads[6];
    for (size_t i = 0; i < 6; i++)
        assert_ok(pthread_create(&threads[i], NULL, download, source));
    stall(NULL);
    uint32_t word = 1;
    assert_ok(cudaMemcpyAsync(&word, words, 4, cudaMemcpyDeviceToHost, other_stream));
    assert_int_equal(word, 0);
    gate_open(&gate);
    for (size_t i = 0; i < 6; i++) {
        pthread_join(threads[i], &status);
        assert_null(status);
    }
    device_free(source);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(a_wait_for_an_event_ignores_a_later_record),
        RUNTIME_TEST(long_copies_behind_a_busy_stream_hold_up_no_other_copy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
