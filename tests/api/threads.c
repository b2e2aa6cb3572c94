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

enum {
    CROWD = 4,
    ROUNDS = 25,
    SHARE = 32, /* of the fixture's words, for each thread */
};

static void add_by_graph(uint32_t *mine, cudaStream_t own)
{
    cudaGraph_t graph = NULL;
    cudaGraphExec_t executable = NULL;
    cudaStreamBeginCapture(own, cudaStreamCaptureModeThreadLocal);
    launch_add(mine, 1, 1, SHARE, own);
    cudaStreamEndCapture(own, &graph);
    cudaGraphInstantiate(&executable, graph, 0);
    cudaGraphLaunch(executable, own);
    cudaGraphDestroy(graph);
    cudaGraphExecDestroy(executable);
}

/* Takes its words through each kind of memory, adding 2 on the way. Returns NULL if all is well. */
static void *do_a_bit_of_everything(void *argument)
{
    uint32_t *mine = argument, pageable[SHARE], *locked = pinned + (mine - words), *scratch = NULL;
    atomic_int calls = 0;
    for (uint32_t round = 1; round <= ROUNDS; round++) {
        cudaStream_t own = NULL;
        cudaEvent_t done = NULL;
        cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking);
        cudaEventCreate(&done);
        cudaMallocAsync((void **)&scratch, sizeof pageable, own);
        launch_add(mine, 1, 1, SHARE, own);
        cudaMemcpyAsync(locked, mine, sizeof pageable, cudaMemcpyDeviceToHost, own);
        cudaLaunchHostFunc(own, count_call, &calls);
        cudaMemcpyAsync(scratch, locked, sizeof pageable, cudaMemcpyHostToDevice, own);
        add_by_graph(scratch, own);
        cudaMemcpyAsync(mine, scratch, sizeof pageable, cudaMemcpyDeviceToDevice, own);
        cudaFreeAsync(scratch, own);
        cudaEventRecord(done, own);
        cudaStreamWaitEvent(stream, done, 0);
        cudaEventSynchronize(done);
        cudaMemcpyAsync(pageable, mine, sizeof pageable, cudaMemcpyDeviceToHost, stream);
        cudaStreamSynchronize(stream);
        cudaEventDestroy(done);
        cudaStreamDestroy(own);
        if (cudaGetLastError() || pageable[SHARE - 1] != by_kernel(2 * round) ||
            calls != (int)round)
            return argument;
    }
    return NULL;
}

static void run_crowd(void *(*work)(void *))
{
    pthread_t threads[CROWD];
    void *failed[CROWD];
    for (size_t i = 0; i < CROWD; i++)
        assert_ok(pthread_create(&threads[i], NULL, work, words + i * SHARE));
    for (size_t i = 0; i < CROWD; i++)
        pthread_join(threads[i], &failed[i]);
    for (size_t i = 0; i < CROWD; i++)
        assert_null(failed[i]);
}

static void threads_that_all_call_at_once_get_their_own_results(void **state)
{
    (void)state;
    run_crowd(do_a_bit_of_everything);
}

/* Passes a word through new memory of each kind, which another thread may just have freed. */
static void *allocate_and_free(void *argument)
{
    cudaStream_t own = NULL;
    cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking);
    bool is_right = true;
    for (uint32_t round = 1; round <= 8 && is_right; round++) {
        uint32_t sent = (uint32_t)((uint32_t *)argument - words) * ROUNDS + round, received = 0;
        size_t size = (round % 3 ? 0 : MEBIBYTE) + sizeof sent;
        void *plain = NULL, *pooled = NULL, *locked = NULL;
        cudaMalloc(&plain, size);
        cudaMallocAsync(&pooled, size, own);
        cudaMallocHost(&locked, size);
        cudaMemcpyAsync(plain, &sent, sizeof sent, cudaMemcpyHostToDevice, own);
        cudaMemcpyAsync(locked, plain, sizeof sent, cudaMemcpyDeviceToHost, own);
        cudaMemcpyAsync(pooled, locked, sizeof sent, cudaMemcpyHostToDevice, own);
        cudaMemcpyAsync(&received, pooled, sizeof sent, cudaMemcpyDeviceToHost, own);
        cudaStreamSynchronize(own);
        if (round % 2)
            cudaFree(pooled);
        else
            cudaFreeAsync(pooled, own);
        cudaFree(plain);
        cudaFreeHost(locked);
        is_right = !cudaGetLastError() && received == sent;
    }
    cudaStreamDestroy(own);
    return is_right ? NULL : argument;
}

static void threads_that_all_allocate_at_once_get_their_own_memory(void **state)
{
    (void)state;
    run_crowd(allocate_and_free);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(a_wait_for_an_event_ignores_a_later_record),
        RUNTIME_TEST(long_copies_behind_a_busy_stream_hold_up_no_other_copy),
        RUNTIME_TEST(threads_that_all_call_at_once_get_their_own_results),
        RUNTIME_TEST(threads_that_all_allocate_at_once_get_their_own_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
