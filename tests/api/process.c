/* Several threads, and fork. */
#include <pthread.h>
#include <stdlib.h>

#include "fixture.h"

static void *wait_for_stream(void *error)
{
    *(cudaError_t *)error = cudaStreamSynchronize(stream);
    return NULL;
}

static void one_threads_wait_holds_up_no_other(void **state)
{
    (void)state;
    pthread_t waiter;
    cudaError_t error = cudaErrorUnknown;
    assert_ok(cudaLaunchHostFunc(stream, gate_hold, &gate));
    assert_ok(pthread_create(&waiter, NULL, wait_for_stream, &error));
    gate_await_arrival(&gate);
    stall(NULL);
    launch_add(words, 2, 1, 1, other_stream);
    assert_ok(cudaStreamSynchronize(other_stream));
    assert_int_equal(device_word(words), by_kernel(2));
    gate_open(&gate);
    assert_ok(pthread_join(waiter, NULL));
    assert_ok(error);
}

/* Adds 1 to its word a hundred times, by way of the device. */
static void *count_on_device(void *argument)
{
    uint32_t *count = argument;
    for (int i = 0; i < 100; i++) {
        uint32_t *word;
        if (cudaMalloc((void **)&word, 4) ||
            cudaMemcpyAsync(word, count, 4, cudaMemcpyHostToDevice, cudaStreamPerThread))
            break;
        launch_add(word, 1, 1, 1, cudaStreamPerThread);
        if (cudaMemcpyAsync(count, word, 4, cudaMemcpyDeviceToHost, cudaStreamPerThread) ||
            cudaStreamSynchronize(cudaStreamPerThread) || cudaFree(word))
            break;
    }
    return NULL;
}

static void threads_work_side_by_side(void **state)
{
    (void)state;
    enum {
        THREADS = 6
    };
    pthread_t threads[THREADS];
    uint32_t pageable[THREADS], *counts[THREADS];
    for (int i = 0; i < THREADS; i++) {
        counts[i] = i % 2 ? &pinned[i] : &pageable[i];
        *counts[i] = 1000 * i;
        assert_ok(pthread_create(&threads[i], NULL, count_on_device, counts[i]));
    }
    for (int i = 0; i < THREADS; i++)
        assert_ok(pthread_join(threads[i], NULL));
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(*counts[i], 1000 * i + by_kernel(100));
}

static void *launch_and_leave(void *unused)
{
    if (cudaLaunchHostFunc(cudaStreamPerThread, stall, NULL) == cudaSuccess)
        launch_add(words, 3, 1, 1, cudaStreamPerThread);
    return unused;
}

static void work_outlives_the_thread_that_queued_it(void **state)
{
    (void)state;
    on_another_thread(launch_and_leave, NULL);
    assert_ok(cudaDeviceSynchronize());
    assert_int_equal(device_word(words), by_kernel(3));
}

static int call_cuda(void)
{
    void *memory;
    return (int)cudaMalloc(&memory, 256);
}

static int run_exit_handlers(void)
{
    exit(0);
}

static void a_forked_child_cannot_use_cuda_or_harm_its_parent(void **state)
{
    (void)state;
    assert_ok(cudaLaunchHostFunc(stream, gate_hold, &gate));
    launch_add(words, 1, 1, 1, stream);
    assert_int_equal(in_child_process(call_cuda), cudaErrorInitializationError);
    assert_int_equal(in_child_process(run_exit_handlers), 0);
    gate_open(&gate);
    launch_add(words, 1, 1, 1, stream);
    assert_ok(cudaStreamSynchronize(stream));
    assert_int_equal(device_word(words), by_kernel(2));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(one_threads_wait_holds_up_no_other),
        RUNTIME_TEST(threads_work_side_by_side),
        RUNTIME_TEST(work_outlives_the_thread_that_queued_it),
        RUNTIME_TEST(a_forked_child_cannot_use_cuda_or_harm_its_parent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
