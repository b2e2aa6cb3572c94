/* A plain CUDA program that has machine code for the common GPUs, and no PTX to fall back on. */
#include <cuda.h>

#include "cubin_kernels.h"
#include "fixture.h"

/* One for each architecture, and then NULL. */
extern const void *const bare_images[];

static void *digits[] = {&(char){1}, &(struct terms){2, 3, {0, 0, 4}}, &(short){5}, &words,
                         &(float){6}};

static void arguments_reach_their_places(void **state)
{
    (void)state;
    assert_ok(launch(join_digits, 1, digits, 0));
    assert_computed(device_word(words), 9123456);
}

static void a_constant_can_be_changed(void **state)
{
    (void)state;
    uint32_t before;
    assert_ok(cudaMemcpyFromSymbol(&before, lead_symbol(), 4, 0, cudaMemcpyDeviceToHost));
    assert_int_equal(before, 9);
    assert_ok(cudaMemcpyToSymbol(lead_symbol(), &(uint32_t){7}, 4, 0, cudaMemcpyHostToDevice));
    assert_ok(launch(join_digits, 1, digits, 0));
    assert_computed(device_word(words), 7123456);
    assert_ok(cudaMemcpyToSymbol(lead_symbol(), &before, 4, 0, cudaMemcpyHostToDevice));
}

static void blocks_add_to_a_variable_from_a_graph(void **state)
{
    (void)state;
    uint32_t expected = 0, sum;
    for (uint32_t i = 0; i < WORD_COUNT; i++) {
        pinned[i] = i % 251;
        expected += pinned[i] * pinned[i];
    }
    device_write(words, pinned, WORD_COUNT * sizeof *words);
    assert_ok(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    assert_ok(cudaLaunchKernel(add_squares, (dim3){WORD_COUNT / 256, 1, 1}, (dim3){256, 1, 1},
                               (void *[]){&words}, 0, stream));
    cudaGraphExec_t graph = finish_capture(stream);
    run_graph(graph);
    assert_ok(cudaGraphExecDestroy(graph));
    assert_ok(cudaMemcpyFromSymbol(&sum, squares_symbol(), sizeof sum, 0, cudaMemcpyDeviceToHost));
    assert_computed(sum, expected);
}

static void the_driver_runs_the_bare_images_that_suit_the_device(void **state)
{
    (void)state;
    unsigned suited = 0;
    for (const void *const *image = bare_images; *image; image++) {
        CUmodule module;
        CUfunction function;
        CUresult status = cuModuleLoadData(&module, *image);
        if (status == CUDA_ERROR_NO_BINARY_FOR_GPU)
            continue;
        assert_ok(status);
        assert_ok(cudaMemset(words, 0, sizeof(uint64_t)));
        assert_ok(cuModuleGetFunction(&function, module, "join_digits"));
        assert_ok(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, NULL, digits, NULL));
        assert_computed(device_word(words), 9123456);
        assert_ok(cuModuleUnload(module));
        suited++;
    }
    assert_true(suited);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(arguments_reach_their_places),
        RUNTIME_TEST(a_constant_can_be_changed),
        RUNTIME_TEST(blocks_add_to_a_variable_from_a_graph),
        RUNTIME_TEST(the_driver_runs_the_bare_images_that_suit_the_device),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
