/* A program built so that stream 0 is each thread's own stream. */
#define CUDA_API_PER_THREAD_DEFAULT_STREAM
#include "fixture.h"

static void stream_zero_is_the_per_thread_stream(void **state)
{
    (void)state;
    assert_ok(cudaLaunchHostFunc(cudaStreamPerThread, gate_hold, &gate));
    assert_fails(cudaStreamQuery(NULL), cudaErrorNotReady);
    gate_open(&gate);
    assert_ok(cudaStreamSynchronize(NULL));
    assert_ok(cudaStreamQuery(cudaStreamPerThread));
}

static void *set_and_read_word(void *failed)
{
    *(bool *)failed =
        cudaMemset(words, 1, 4) || cudaMemcpy(pinned, words, 4, cudaMemcpyDeviceToHost);
    return NULL;
}

static void threads_do_not_wait_for_each_others_streams(void **state)
{
    (void)state;
    bool failed;
    assert_ok(cudaLaunchHostFunc(NULL, gate_hold, &gate));
    on_another_thread(set_and_read_word, &failed);
    gate_open(&gate);
    assert_false(failed);
    assert_int_equal(pinned[0], 0x01010101);
}

static void stream_zero_can_be_captured(void **state)
{
    (void)state;
    uint32_t amount = 4;
    assert_ok(cudaStreamBeginCapture(NULL, cudaStreamCaptureModeThreadLocal));
    assert_ok(cudaLaunchKernel(add, (dim3){1, 1, 1}, (dim3){1, 1, 1}, (void *[]){&words, &amount},
                               0, NULL));
    cudaGraphExec_t executable = finish_capture(cudaStreamPerThread);
    assert_ok(cudaGraphLaunch(executable, NULL));
    assert_ok(cudaGraphLaunch(executable, NULL));
    assert_int_equal(device_word(words), by_kernel(8));
    assert_ok(cudaGraphExecDestroy(executable));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(stream_zero_is_the_per_thread_stream),
        RUNTIME_TEST(threads_do_not_wait_for_each_others_streams),
        RUNTIME_TEST(stream_zero_can_be_captured),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
