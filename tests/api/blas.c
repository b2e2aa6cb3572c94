/* cuBLAS: its numbers, its settings, and its place in streams and graphs. */
#include <cublas_v2.h>
#include <pthread.h>
#include <stdlib.h>

#include "api/cublas/halves.h"
#include "blas_checks.h"
#include "fixture.h"

static const float left[] = {1, 2, 3, 4}, right[] = {5, 6, 7, 8};

static int open_blas(void **state)
{
    set_up(state);
    assert_ok(cublasCreate((cublasHandle_t *)state));
    return 0;
}

static int close_blas(void **state)
{
    assert_ok(cublasDestroy(*state));
    return tear_down(state);
}

/* The operands and the product are the first three runs of four words. */
static cublasStatus_t multiply(cublasHandle_t blas, float alpha, int leading)
{
    const float beta = 0;
    float *numbers = (float *)words;
    return cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, 2, &alpha, numbers, leading,
                       numbers + 4, 2, &beta, numbers + 8, 2);
}

static void assert_computed_matrix(const void *matrix, const float expected[4])
{
    float found[4];
    device_read(found, matrix, sizeof found);
    for (int i = 0; i < 4; i++)
        assert_computed(found[i] == expected[i], true);
}

static void assert_product(float alpha)
{
    const float expected[] = {23 * alpha, 34 * alpha, 31 * alpha, 46 * alpha};
    assert_computed_matrix(words + 8, expected);
}

static void *multiply_by_two(void *blas)
{
    return (void *)(uintptr_t)multiply(blas, 2, 2);
}

static void a_threads_first_call_may_be_a_product_in_the_default_stream(void **state)
{
    pthread_t thread;
    void *status;
    assert_ok(cublasSetStream(*state, NULL));
    assert_ok(cudaMemcpy(words, left, sizeof left, cudaMemcpyHostToDevice));
    assert_ok(cudaMemcpy(words + 4, right, sizeof right, cudaMemcpyHostToDevice));
    assert_ok(pthread_create(&thread, NULL, multiply_by_two, *state));
    assert_ok(pthread_join(thread, &status));
    assert_null(status);
    assert_product(2);
}

static void sgemm_takes_its_turn_in_the_handles_stream(void **state)
{
    cudaStream_t in_use;
    device_write(words, left, sizeof left);
    assert_ok(cublasSetStream(*state, stream));
    assert_ok(cublasGetStream(*state, &in_use));
    assert_ptr_equal(in_use, stream);
    assert_ok(cudaLaunchHostFunc(stream, stall, NULL));
    assert_ok(cudaMemcpyAsync(words + 4, right, sizeof right, cudaMemcpyHostToDevice, stream));
    assert_ok(multiply(*state, 1, 2));
    assert_ok(cudaStreamSynchronize(stream));
    assert_product(1);
    assert_ok(cublasSetStream(*state, NULL));
}

static void a_captured_gemm_keeps_its_scalars_and_reads_its_matrices_at_launch(void **state)
{
    assert_ok(cudaMemset(words, 0, 48));
    assert_ok(cublasSetStream(*state, stream));
    assert_ok(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    assert_ok(multiply(*state, 2, 2));
    cudaGraphExec_t executable = finish_capture(stream);
    device_write(words, left, sizeof left);
    device_write(words + 4, right, sizeof right);
    run_graph(executable);
    assert_product(2);
    assert_ok(cudaGraphExecDestroy(executable));
    assert_ok(cublasSetStream(*state, NULL));
}

static void bad_arguments_fail_at_once(void **state)
{
    const float one = 1;
    assert_int_equal(multiply(*state, 1, 1), CUBLAS_STATUS_INVALID_VALUE);
    assert_int_equal(multiply(NULL, 1, 2), CUBLAS_STATUS_NOT_INITIALIZED);
    assert_int_equal(cublasGemmEx(*state, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, 2, &one, words,
                                  CUDA_R_64F, 2, words, CUDA_R_16F, 2, &one, words + 8, CUDA_R_32F,
                                  2, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
                     CUBLAS_STATUS_NOT_SUPPORTED);
    assert_ok(cudaDeviceSynchronize());
}

static void bad_arguments_of_other_routines_fail_at_once(void **state)
{
    const float one = 1;
    float *x = (float *)words, *y = x + 64;
    const cublasFillMode_t lower = CUBLAS_FILL_MODE_LOWER;
    const cublasOperation_t plain = CUBLAS_OP_N, turned = CUBLAS_OP_T;
    const cublasStatus_t statuses[] = {
        cublasSgemv(*state, plain, 2, 2, &one, x, 1, x, 1, &one, y, 1),
        cublasSgemv(*state, plain, 2, 2, &one, NULL, 2, x, 1, &one, y, 1),
        cublasSger(*state, -1, 2, &one, x, 1, x, 1, y, 2),
        cublasSger(*state, 2, 2, NULL, x, 1, x, 1, y, 2),
        cublasSger(*state, 2, 2, &one, x, 1, x, 0, y, 2),
        cublasSsyrk(*state, lower, turned, 2, 3, &one, x, 2, &one, y, 2),
        cublasSsymm(*state, CUBLAS_SIDE_RIGHT, lower, 2, 3, &one, x, 2, x, 2, &one, y, 2),
        cublasStrsv(*state, (cublasFillMode_t)7, plain, CUBLAS_DIAG_UNIT, 2, x, 2, y, 1),
        cublasSgeam(*state, turned, plain, 2, 2, &one, y, 2, &one, x, 2, y, 2),
    };
    for (size_t i = 0; i < sizeof statuses / sizeof *statuses; i++)
        assert_int_equal(statuses[i], CUBLAS_STATUS_INVALID_VALUE);
    assert_int_equal(cublasSscal(NULL, 1, &one, x, 1), CUBLAS_STATUS_NOT_INITIALIZED);
    assert_ok(cublasSscal(*state, -1, &one, NULL, 1));
    assert_ok(cudaDeviceSynchronize());
}

static void what_a_call_does_not_use_may_be_missing(void **state)
{
    const float zero = 0, one = 1;
    const cublasOperation_t plain = CUBLAS_OP_N;
    float *x = (float *)words;
    device_write(words, left, sizeof left);
    assert_ok(cublasSscal(*state, 0, NULL, NULL, 1));
    assert_ok(cublasSgemm(*state, plain, plain, 2, 0, 2, NULL, NULL, 2, NULL, 2, NULL, NULL, 2));
    assert_ok(cublasSgemm(*state, plain, plain, 2, 2, 2, &zero, NULL, 2, NULL, 2, &one, x, 2));
    assert_ok(cublasSgemv(*state, plain, 2, 2, &zero, NULL, 2, NULL, 1, &one, x, 1));
    assert_ok(cublasSgeam(*state, plain, plain, 2, 2, &one, x, 2, NULL, NULL, 2, x + 4, 2));
    assert_computed_matrix(words + 4, left);
}

static void a_data_type_may_stand_for_the_compute_type(void **state)
{
    const float one = 1, zero = 0;
    device_write(words, left, sizeof left);
    device_write(words + 4, right, sizeof right);
    assert_ok(cudaMemset(words + 8, 0, sizeof left));
    assert_ok(cublasGemmEx(*state, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, 2, &one, words, CUDA_R_32F, 2,
                           words + 4, CUDA_R_32F, 2, &zero, words + 8, CUDA_R_32F, 2,
                           (cublasComputeType_t)CUDA_R_32F, CUBLAS_GEMM_DEFAULT));
    assert_product(1);
}

static void a_result_for_the_host_waits_for_the_stream(void **state)
{
    float sum = 0;
    assert_ok(cudaMemset(words, 0, sizeof left));
    assert_ok(cudaDeviceSynchronize());
    assert_ok(cublasSetStream(*state, stream));
    assert_ok(cudaLaunchHostFunc(stream, stall, NULL));
    assert_ok(cublasSetVectorAsync(4, sizeof(float), left, 1, words, 1, stream));
    assert_ok(cublasSasum(*state, 4, (float *)words, 1, &sum));
    assert_computed(sum == 10, true);

    cudaGraph_t graph;
    assert_ok(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    assert_ok(cublasSasum(*state, 0, (float *)words, 1, &sum));
    assert_true(sum == 0);
    assert_int_equal(cublasSasum(*state, 4, (float *)words, 1, &sum), CUBLAS_STATUS_INTERNAL_ERROR);
    assert_fails(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureInvalidated);
    assert_ok(cublasSetStream(*state, NULL));
}

static void halves_multiply_into_halves_and_into_floats(void **state)
{
    const uint16_t halves[] = {0x4000, 0x4200, 0}; /* 2, 3 and 0 */
    const float alpha = 5, beta = 0;
    float product;
    device_write(words, halves, 4);
    assert_ok(cudaMemset(words + 4, 0, 4));
    assert_ok(cublasHgemm(*state, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 2, &halves[0], (void *)words, 1,
                          (void *)words, 2, &halves[2], (void *)(words + 4), 1));
    assert_computed(device_word(words + 4), 0x4e80); /* 26 */
    assert_ok(cublasSgemmEx(*state, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 2, &alpha, words, CUDA_R_16F, 1,
                            words, CUDA_R_16F, 2, &beta, words + 4, CUDA_R_32F, 1));
    device_read(&product, words + 4, sizeof product);
    assert_computed(product == 65, true);
}

static void vectors_and_matrices_are_copied_without_their_gaps(void **state)
{
    (void)state;
    const uint32_t numbers[] = {1, 2, 3, 4, 5, 6};
    uint32_t found[6] = {0};
    assert_ok(cudaMemset(words, 0, 64));
    assert_ok(cublasSetMatrix(2, 2, 4, numbers, 3, words, 4));
    assert_ok(cublasSetVector(2, 4, numbers + 2, 3, words + 2, 1));
    assert_ok(cublasGetVector(6, 4, words, 1, found, 1));
    assert_memory_equal(found, ((uint32_t[]){1, 2, 3, 6, 4, 5}), sizeof found);
    assert_ok(cublasGetMatrix(1, 2, 4, words, 4, found + 1, 2));
    assert_memory_equal(found, ((uint32_t[]){1, 1, 3, 4, 4, 5}), sizeof found);

    assert_ok(cublasSetMatrixAsync(3, 2, 4, numbers, 3, words, 3, stream));
    assert_ok(cublasGetVectorAsync(3, 4, words, 2, pinned, 1, stream));
    assert_ok(cublasGetMatrixAsync(1, 3, 4, words + 1, 2, pinned + 3, 1, stream));
    assert_ok(cudaStreamSynchronize(stream));
    assert_memory_equal(pinned, ((uint32_t[]){1, 3, 5, 2, 4, 6}), sizeof found);
    assert_int_equal(cublasSetVector(2, 4, numbers, 0, words, 1), CUBLAS_STATUS_INVALID_VALUE);
    assert_int_equal(cublasGetMatrix(2, 2, 0, words, 2, found, 2), CUBLAS_STATUS_INVALID_VALUE);
}

static void copies_take_sizes_of_64_bits(void **state)
{
    (void)state;
    const uint32_t numbers[] = {1, 2, 3, 4, 5, 6};
    const int64_t far = (int64_t)1 << 32;
    uint32_t found[6] = {0};
    assert_ok(cublasSetMatrix_64(2, 2, 4, numbers, 3, words, 2));
    assert_ok(cublasSetVector_64(1, 4, numbers + 5, far, words + 4, 1));
    assert_ok(cublasGetVector_64(3, 4, words, 2, found, 1));
    assert_ok(cublasGetMatrix_64(1, 2, 4, words + 1, 2, found + 3, 2));
    assert_memory_equal(found, ((uint32_t[]){1, 4, 6, 2, 0, 5}), sizeof found);

    assert_ok(cublasSetMatrixAsync_64(1, 3, 4, numbers, 2, words, 1, stream));
    assert_ok(cublasSetVectorAsync_64(3, 4, numbers + 1, 2, words + 3, 1, stream));
    assert_ok(cublasGetVectorAsync_64(2, 4, words, 3, pinned, 1, stream));
    assert_ok(cublasGetMatrixAsync_64(2, 2, 4, words + 1, 3, pinned + 2, 2, stream));
    assert_ok(cudaStreamSynchronize(stream));
    assert_memory_equal(pinned, ((uint32_t[]){1, 2, 3, 5, 4, 6}), sizeof found);
    assert_int_equal(cublasSetVector_64(2, 4, numbers, 1, words, -far + 1),
                     CUBLAS_STATUS_INVALID_VALUE);
}

static void a_handle_keeps_how_it_may_emulate(void **state)
{
    int version, number, *pointer;
    assert_ok(cublasGetVersion(*state, &version));
    if (version < 130100)
        return; /* gpu-check runs this on cuBLAS 12 where the host has no other */
    cublasHandle_t blas;
    cublasEmulationStrategy_t strategy;
    cudaEmulationSpecialValuesSupport mask;
    cudaEmulationMantissaControl control;
    assert_ok(cublasCreate(&blas));
    assert_ok(cublasGetEmulationSpecialValuesSupport(blas, &mask));
    assert_int_equal(mask, CUDA_EMULATION_SPECIAL_VALUES_SUPPORT_DEFAULT);

    assert_ok(cublasSetEmulationStrategy(blas, CUBLAS_EMULATION_STRATEGY_EAGER));
    assert_ok(
        cublasSetEmulationSpecialValuesSupport(blas, CUDA_EMULATION_SPECIAL_VALUES_SUPPORT_NONE));
    assert_ok(
        cublasSetFixedPointEmulationMantissaControl(blas, CUDA_EMULATION_MANTISSA_CONTROL_FIXED));
    assert_ok(cublasSetFixedPointEmulationMaxMantissaBitCount(blas, 55));
    assert_ok(cublasSetFixedPointEmulationMantissaBitOffset(blas, -3));
    assert_ok(cublasSetFixedPointEmulationMantissaBitCountPointer(blas, (int *)words + 64));
    assert_int_equal(cublasSetFixedPointEmulationMaxMantissaBitCount(blas, -1),
                     CUBLAS_STATUS_INVALID_VALUE);
    assert_ok(cublasGetEmulationStrategy(blas, &strategy));
    assert_int_equal(strategy, CUBLAS_EMULATION_STRATEGY_EAGER);
    assert_ok(cublasGetEmulationSpecialValuesSupport(blas, &mask));
    assert_int_equal(mask, CUDA_EMULATION_SPECIAL_VALUES_SUPPORT_NONE);
    assert_ok(cublasGetFixedPointEmulationMantissaControl(blas, &control));
    assert_int_equal(control, CUDA_EMULATION_MANTISSA_CONTROL_FIXED);
    assert_ok(cublasGetFixedPointEmulationMaxMantissaBitCount(blas, &number));
    assert_int_equal(number, 55);
    assert_ok(cublasGetFixedPointEmulationMantissaBitOffset(blas, &number));
    assert_int_equal(number, -3);
    assert_ok(cublasGetFixedPointEmulationMantissaBitCountPointer(blas, &pointer));
    assert_ptr_equal(pointer, words + 64);

    /* With these settings, a GPU that can emulate this product launches other kernels for it. */
    const double numbers[] = {3, 5, 0}, one = 1;
    double *x = (double *)words, product;
    device_write(x, numbers, sizeof numbers);
    assert_ok(cublasSetMathMode(blas, CUBLAS_FP64_EMULATED_FIXEDPOINT_MATH));
    /* Such a GPU refuses a fixed count of bits with an offset. */
    observe(cublasDgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, x, 1, x, 1, &one, x + 3, 1));
    assert_ok(cublasSetFixedPointEmulationMantissaBitOffset(blas, 0));
    assert_ok(
        cublasDgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, x, 1, x + 1, 1, &one, x + 2, 1));
    device_read(&product, x + 2, sizeof product);
    assert_computed(product == 15, true);
    assert_ok(cublasDestroy(blas));
}

static void the_log_can_be_switched_off(void **state)
{
    (void)state;
    cublasLogCallback callback = (cublasLogCallback)abort;
    assert_ok(cublasLoggerConfigure(0, 0, 0, NULL));
    assert_ok(cublasSetLoggerCallback(NULL));
    assert_ok(cublasGetLoggerCallback(&callback));
    assert_true(!callback);
}

static void a_handle_keeps_its_atomics_mode_and_its_target_of_multiprocessors(void **state)
{
    cublasAtomicsMode_t mode;
    assert_ok(cublasGetAtomicsMode(*state, &mode));
    assert_int_equal(mode, CUBLAS_ATOMICS_NOT_ALLOWED);
    assert_ok(cublasSetAtomicsMode(*state, CUBLAS_ATOMICS_ALLOWED));
    assert_ok(cublasGetAtomicsMode(*state, &mode));
    assert_int_equal(mode, CUBLAS_ATOMICS_ALLOWED);

    int target, most = device_attribute(cudaDevAttrMultiProcessorCount);
    assert_ok(cublasSetSmCountTarget(*state, 1));
    assert_int_equal(cublasSetSmCountTarget(*state, most + 1), CUBLAS_STATUS_INVALID_VALUE);
    assert_ok(cublasGetSmCountTarget(*state, &target));
    assert_int_equal(target, 1);

    /* Each of the two changes the launches of one of these. */
    const float one = 1;
    float *x = device_alloc(16 * MEBIBYTE);
    assert_ok(cublasSsymv(*state, CUBLAS_FILL_MODE_LOWER, 256, &one, x, 256, x, 1, &one,
                          (float *)words, 1));
    assert_ok(cublasSgemm(*state, CUBLAS_OP_T, CUBLAS_OP_N, 16, 16, 8192, &one, x, 8192, x, 8192,
                          &one, (float *)words, 16));
    assert_ok(cudaDeviceSynchronize());
    device_free(x);
    assert_ok(cublasSetAtomicsMode(*state, CUBLAS_ATOMICS_NOT_ALLOWED));
    assert_ok(cublasSetSmCountTarget(*state, 0));
}

/* With no workspace of the program's, cuBLAS gives the graph nodes that allocate. */
static cudaError_t instantiate_a_dot_twice(cublasHandle_t blas)
{
    float *x = (float *)words;
    cudaGraph_t graph;
    cudaGraphExec_t first, second;
    assert_ok(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    assert_ok(cublasSdot(blas, WORD_COUNT - 1, x + 1, 1, x + 1, 1, x));
    assert_ok(cudaStreamEndCapture(stream, &graph));
    assert_ok(cudaGraphInstantiate(&first, graph, 0));
    cudaError_t status = cudaGraphInstantiate(&second, graph, 0);
    (void)cudaGetLastError();
    assert_ok(status ? 0 : cudaGraphExecDestroy(second));
    assert_ok(cudaGraphExecDestroy(first));
    assert_ok(cudaGraphDestroy(graph));
    return status;
}

static void a_graph_that_uses_the_programs_workspace_instantiates_twice(void **state)
{
    char *workspace = device_alloc(MEBIBYTE + 4);
    assert_ok(cublasSetPointerMode(*state, CUBLAS_POINTER_MODE_DEVICE));
    cublasPointerMode_t mode;
    assert_ok(cublasGetPointerMode(*state, &mode));
    assert_int_equal(mode, CUBLAS_POINTER_MODE_DEVICE);
    assert_ok(cublasSetStream(*state, stream));
    assert_ok(cublasSetWorkspace(*state, workspace + 4, MEBIBYTE)); /* it need not be aligned */
    assert_ok(instantiate_a_dot_twice(*state));
    assert_ok(cublasSetMathMode(*state, CUBLAS_TF32_TENSOR_OP_MATH));
    assert_ok(instantiate_a_dot_twice(*state));

    assert_ok(cublasSetStream(*state, stream)); /* which gives the workspace up */
    observe(instantiate_a_dot_twice(*state));
    assert_ok(cublasSetStream(*state, NULL));
    assert_ok(cublasSetPointerMode(*state, CUBLAS_POINTER_MODE_HOST));
    device_free(workspace);
}

static void a_handle_keeps_its_math_mode(void **state)
{
    cublasMath_t mode;
    assert_ok(cublasSetMathMode(*state, CUBLAS_TF32_TENSOR_OP_MATH));
    assert_ok(cublasGetMathMode(*state, &mode));
    assert_int_equal(mode, CUBLAS_TF32_TENSOR_OP_MATH);
    assert_ok(cublasSetMathMode(*state, (cublasMath_t)14));
    assert_ok(multiply(*state, 1, 2));
    assert_ok(cudaDeviceSynchronize());
    assert_int_equal(cublasSetMathMode(*state, (cublasMath_t)32), CUBLAS_STATUS_INVALID_VALUE);
    assert_ok(cublasSetMathMode(*state, CUBLAS_DEFAULT_MATH));
}

static void the_library_describes_itself(void **state)
{
    int version, major;
    assert_ok(cublasGetProperty(MAJOR_VERSION, &major));
    /* gpu-check runs this on cuBLAS 12 where the host has no other. */
    assert_in_range(major, 12, 13);
    assert_ok(cublasGetVersion(*state, &version));
    assert_in_range(version / 10000, 12, 13);
    assert_int_equal(cublasGetCudartVersion() / 1000, major);
    assert_string_equal(cublasGetStatusName(CUBLAS_STATUS_ALLOC_FAILED),
                        "CUBLAS_STATUS_ALLOC_FAILED");
    assert_string_not_equal(cublasGetStatusString(CUBLAS_STATUS_ALLOC_FAILED),
                            cublasGetStatusString(CUBLAS_STATUS_SUCCESS));
}

static size_t stack_limit(void)
{
    size_t size;
    assert_ok(cudaDeviceGetLimit(&size, cudaLimitStackSize));
    return size;
}

static void a_reset_after_cublas_starts_afresh(void **state)
{
    assert_ok(cudaDeviceReset());
    size_t usual = stack_limit();
    for (int round = 0; round < 2; round++) {
        assert_ok(cudaDeviceSetLimit(cudaLimitStackSize, usual + 4096));
        open_blas(state);
        device_write(words, left, sizeof left);
        device_write(words + 4, right, sizeof right);
        assert_ok(multiply(*state, 1, 2));
        assert_product(1);
        close_blas(state);
        assert_ok(cudaDeviceReset());
        assert_int_equal(stack_limit(), usual);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BLAS_CHECKS,
        cmocka_unit_test(a_threads_first_call_may_be_a_product_in_the_default_stream),
        cmocka_unit_test(sgemm_takes_its_turn_in_the_handles_stream),
        cmocka_unit_test(a_captured_gemm_keeps_its_scalars_and_reads_its_matrices_at_launch),
        cmocka_unit_test(bad_arguments_fail_at_once),
        cmocka_unit_test(bad_arguments_of_other_routines_fail_at_once),
        cmocka_unit_test(what_a_call_does_not_use_may_be_missing),
        cmocka_unit_test(a_data_type_may_stand_for_the_compute_type),
        cmocka_unit_test(vectors_and_matrices_are_copied_without_their_gaps),
        cmocka_unit_test(copies_take_sizes_of_64_bits),
        cmocka_unit_test(a_handle_keeps_how_it_may_emulate),
        cmocka_unit_test(the_log_can_be_switched_off),
        cmocka_unit_test(halves_multiply_into_halves_and_into_floats),
        cmocka_unit_test(a_handle_keeps_its_atomics_mode_and_its_target_of_multiprocessors),
        cmocka_unit_test(a_graph_that_uses_the_programs_workspace_instantiates_twice),
        cmocka_unit_test(a_handle_keeps_its_math_mode),
        cmocka_unit_test(the_library_describes_itself),
        /* Last, since NVIDIA's cuBLAS blames a later call for the failed capture. */
        cmocka_unit_test(a_result_for_the_host_waits_for_the_stream),
    };
    const struct CMUnitTest resets[] = {cmocka_unit_test(a_reset_after_cublas_starts_afresh)};
    int failures = cmocka_run_group_tests(tests, open_blas, close_blas);
    return failures + cmocka_run_group_tests(resets, NULL, NULL);
}
