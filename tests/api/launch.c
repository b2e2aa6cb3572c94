/* Launching kernels, their attributes and limits, and device variables. */
#include "fixture.h"

static void every_thread_of_a_3d_grid_runs(void **state)
{
    (void)state;
    assert_ok(
        cudaLaunchKernel(locate, (dim3){4, 3, 2}, (dim3){5, 4, 3}, (void *[]){&words}, 0, NULL));
    device_read(pinned, words, WORD_COUNT * sizeof *words);
    for (uint32_t i = 0; i < 24 * 60; i++) {
        uint32_t block = i / 60, thread = i % 60;
        assert_computed(pinned[i] / 1000, block / 12 * 100 + block / 4 % 3 * 10 + block % 4);
        assert_computed(pinned[i] % 1000, thread / 20 * 100 + thread / 5 % 4 * 10 + thread % 5);
    }
    assert_int_equal(pinned[24 * 60], 0);
}

static void arguments_of_any_alignment_are_taken_at_the_call(void **state)
{
    (void)state;
    char small = 1;
    struct record record = {2, 0.5, {0, 0, 0, 0, 40}};
    short medium = -300;
    float last = 5000;
    double sum;
    assert_ok(cudaLaunchHostFunc(NULL, stall, NULL));
    assert_ok(launch(sum_arguments, 1, (void *[]){&small, &record, &medium, &words, &last}, 0));
    record.weight = last = 0;
    device_read(&sum, words, sizeof sum);
    assert_computed(sum == 4743.5, true);
}

static void a_launch_can_be_described_by_a_structure(void **state)
{
    (void)state;
    uint32_t amount = 6;
    cudaLaunchConfig_t config = {.gridDim = {3, 1, 1}, .blockDim = {50, 1, 1}, .stream = stream};
    assert_ok(cudaLaunchKernelExC(&config, add, (void *[]){&words, &amount}));
    assert_ok(cudaStreamSynchronize(stream));
    assert_words(words, 150, by_kernel(6));
}

static void a_cooperative_launch_works_if_the_device_claims_it(void **state)
{
    (void)state;
    uint32_t amount = 6;
    bool claimed = device_attribute(cudaDevAttrCooperativeLaunch);
    cudaError_t error = cudaLaunchCooperativeKernel(add, (dim3){1, 1, 1}, (dim3){32, 1, 1},
                                                    (void *[]){&words, &amount}, 0, NULL);
    assert_fails(error, claimed ? cudaSuccess : cudaErrorNotSupported);
    assert_words(words, 32, claimed ? by_kernel(6) : 0);
}

/* Which of these a bad shape gives differs between releases of the runtime. */
static void assert_shape_refused(cudaError_t error)
{
    observe(error);
    assert_true(error == cudaErrorInvalidConfiguration || error == cudaErrorInvalidValue ||
                error == cudaErrorLaunchOutOfResources);
    assert_int_equal(cudaGetLastError(), error);
}

static void a_bad_shape_fails_at_once_and_harms_nothing(void **state)
{
    (void)state;
    uint32_t one = 1;
    void *arguments[] = {&words, &one};
    launch_add(words, 1, 0, 32, NULL);
    assert_shape_refused(cudaPeekAtLastError());
    assert_shape_refused(launch(add, 1025, arguments, 0));
    assert_shape_refused(launch(add, 1, arguments, 48 * 1024 + 1));
    assert_shape_refused(launch(reverse, 257, arguments, 2048));
    assert_shape_refused(
        cudaLaunchKernel(add, (dim3){1, 65536, 1}, (dim3){1, 1, 1}, arguments, 0, NULL));
    assert_shape_refused(
        cudaLaunchKernel(add, (dim3){1, 1, 1}, (dim3){1, 1, 65}, arguments, 0, NULL));
    assert_ok(launch(add, 1024, arguments, 0));
    assert_words(words, 1024, by_kernel(1));
}

static void large_shared_memory_must_be_asked_for(void **state)
{
    (void)state;
    const enum cudaFuncAttribute limit = cudaFuncAttributeMaxDynamicSharedMemorySize;
    int most = device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
    uint32_t shared_words = (uint32_t)most / 4;
    void *arguments[] = {&words, &shared_words};
    struct cudaFuncAttributes attributes;
    launch_add(words, 9, 1, 100, NULL);
    assert_shape_refused(launch(reverse, 256, arguments, (size_t)most));
    assert_fails(cudaFuncSetAttribute(reverse, limit, most + 1), cudaErrorInvalidValue);
    assert_ok(cudaFuncSetAttribute(reverse, limit, most));
    assert_ok(cudaFuncGetAttributes(&attributes, reverse));
    assert_int_equal(attributes.maxDynamicSharedSizeBytes, most);
    assert_int_equal(attributes.maxThreadsPerBlock, 256);
    assert_int_equal(attributes.ptxVersion, 75);
    assert_ok(launch(reverse, 256, arguments, (size_t)most));
    assert_words(words, 156, 0);
    assert_words(words + 156, 100, by_kernel(9));
}

static void occupancy_stays_within_the_devices_limits(void **state)
{
    (void)state;
    int plain, hungry;
    assert_ok(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&plain, add, 128, 0));
    assert_ok(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&hungry, add, 128, 40000, 0));
    observe(plain);
    observe(hungry);
    assert_in_range(plain, 2, device_attribute(cudaDevAttrMaxThreadsPerMultiProcessor) / 128);
    assert_in_range(hungry, 1,
                    device_attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor) / 40000);
}

static void variables_are_shared_with_kernels(void **state)
{
    (void)state;
    uint32_t total, factor = 10;
    size_t size;
    void *address;
    assert_ok(launch(scale_total, 1, NULL, 0));
    assert_ok(cudaMemcpyToSymbol(factors_symbol(), &factor, 4, 4, cudaMemcpyHostToDevice));
    assert_ok(launch(scale_total, 1, NULL, 0));
    assert_ok(cudaMemcpyFromSymbol(&total, total_symbol(), 4, 0, cudaMemcpyDeviceToHost));
    assert_int_equal(total, kernels_run() ? 7 * 3 * 10 : 7);
    assert_ok(cudaGetSymbolAddress(&address, total_symbol()));
    assert_int_equal(device_word(address), total);
    assert_ok(cudaGetSymbolSize(&size, factors_symbol()));
    assert_int_equal(size, 8);
    assert_fails(cudaMemcpyToSymbol(factors_symbol(), &factor, 4, 8, cudaMemcpyHostToDevice),
                 cudaErrorInvalidValue);
    assert_fails(cudaGetSymbolAddress(&address, &factor), cudaErrorInvalidSymbol);
}

static void a_kernel_without_an_image_fails_every_time(void **state)
{
    (void)state;
    if (device_attribute(cudaDevAttrComputeCapabilityMajor) == 7)
        skip();
    for (int i = 0; i < 2; i++)
        assert_fails(launch(turing_only, 1, (void *[]){&words}, 0),
                     cudaErrorNoKernelImageForDevice);
    launch_add(words, 1, 1, 1, NULL);
    assert_int_equal(device_word(words), by_kernel(1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUNTIME_TEST(every_thread_of_a_3d_grid_runs),
        RUNTIME_TEST(arguments_of_any_alignment_are_taken_at_the_call),
        RUNTIME_TEST(a_launch_can_be_described_by_a_structure),
        RUNTIME_TEST(a_cooperative_launch_works_if_the_device_claims_it),
        RUNTIME_TEST(a_bad_shape_fails_at_once_and_harms_nothing),
        RUNTIME_TEST(large_shared_memory_must_be_asked_for),
        RUNTIME_TEST(occupancy_stays_within_the_devices_limits),
        RUNTIME_TEST(variables_are_shared_with_kernels),
        RUNTIME_TEST(a_kernel_without_an_image_fails_every_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
