#include <cublas_v2.h>
#include <math.h>

#include "blas_checks.h"
#include "fixture.h"
#include "softgpu/cublas/element.h"

static const float one = 1, zero = 0;
static int threads_started_by_blas;

static int open_blas(void **state)
{
    open_device(state);
    int before = count_threads();
    assert_ok(cublasCreate((cublasHandle_t *)state));
    threads_started_by_blas = count_threads() - before;
    return 0;
}

static int close_blas(void **state)
{
    assert_ok(cublasDestroy(*state));
    assert_int_equal(cublasDestroy(*state), CUBLAS_STATUS_NOT_INITIALIZED);
    return close_device(state);
}

static void openblas_starts_no_threads(void **state)
{
    (void)state;
    assert_int_equal(threads_started_by_blas, 0);
}

static uint16_t narrow(cudaDataType type, double value)
{
    uint16_t bits;
    element_find(type)->store(&bits, value);
    return bits;
}

/* Each finite value survives, and each midpoint between two goes to the even one. */
static void assert_rounds_to_even(cudaDataType type, uint16_t infinity)
{
    const struct element *element = element_find(type);
    for (uint16_t bits = 0; bits + 1 < infinity; bits++) {
        uint16_t next = bits + 1;
        double low = element->load(&bits), high = element->load(&next);
        float middle = (float)((low + high) / 2), widened;
        element->widen(&widened, &bits, 1);
        assert_true(widened == low && low < high);
        assert_int_equal(narrow(type, -low), bits | 0x8000);
        assert_int_equal(narrow(type, middle), bits % 2 ? next : bits);
        assert_int_equal(narrow(type, nextafterf(middle, INFINITY)), next);
        assert_int_equal(narrow(type, nextafterf(middle, 0)), bits);
    }
    assert_true(isinf(element->load(&infinity)));
    assert_int_equal(narrow(type, INFINITY), infinity);
    uint16_t not_a_number = narrow(type, NAN);
    assert_true(isnan(element->load(&not_a_number)));
}

static void narrow_formats_round_to_nearest_even(void **state)
{
    (void)state;
    assert_rounds_to_even(CUDA_R_16F, 0x7c00);
    assert_rounds_to_even(CUDA_R_16BF, 0x7f80);
    assert_int_equal(narrow(CUDA_R_16F, 0x1p-24), 1);
    assert_int_equal(narrow(CUDA_R_16F, 65519), 0x7bff);
    assert_int_equal(narrow(CUDA_R_16F, 65520), 0x7c00);
}

static cublasStatus_t square(cublasHandle_t blas, int size, const void *a, cudaDataType type,
                             int leading)
{
    return cublasGemmEx(blas, CUBLAS_OP_N, CUBLAS_OP_N, size, size, size, &one, a, type, leading, a,
                        type, leading, &zero, word, CUDA_R_32F, leading, CUBLAS_COMPUTE_32F,
                        CUBLAS_GEMM_DEFAULT);
}

static void bad_shapes_and_types_are_refused(void **state)
{
    assert_int_equal(square(*state, 4, word, CUDA_R_32F, 3), CUBLAS_STATUS_INVALID_VALUE);
    assert_int_equal(square(*state, -1, word, CUDA_R_32F, 4), CUBLAS_STATUS_INVALID_VALUE);
    assert_int_equal(square(*state, 4, word, CUDA_R_64F, 4), CUBLAS_STATUS_NOT_SUPPORTED);
    assert_int_equal(square(*state, 4, word, CUDA_C_32F, 4), CUBLAS_STATUS_NOT_SUPPORTED);
    assert_int_equal(square(NULL, 4, word, CUDA_R_32F, 4), CUBLAS_STATUS_NOT_INITIALIZED);
    assert_ok(square(*state, 0, NULL, CUDA_R_32F, 1));
}

static void sums_of_bytes_are_exact_beyond_a_floats_digits(void **state)
{
    const int depth = 40004, unit = 1, none = 0;
    uint32_t *bytes = word + 1024;
    assert_ok(cuMemsetD8Async(address_of(bytes), 127, depth - 1, NULL));
    assert_ok(cuMemsetD8Async(address_of(bytes) + depth - 1, 0, 1, NULL));
    assert_ok(cublasGemmEx(*state, CUBLAS_OP_T, CUBLAS_OP_N, 1, 1, depth, &unit, bytes, CUDA_R_8I,
                           depth, bytes, CUDA_R_8I, depth, &none, word, CUDA_R_32I, 1,
                           CUBLAS_COMPUTE_32I, CUBLAS_GEMM_DEFAULT));
    assert_int_equal(device_word(word), 127 * 127 * (depth - 1));
}

static void a_graph_reads_pointer_arrays_and_device_scalars_when_it_runs(void **state)
{
    enum {
        ALPHA,
        BETA,
        INPUT,
        OUTPUT
    };
    float *numbers = device_alloc(16), found;
    void **pointers = device_alloc(16);
    CUgraph graph;
    CUgraphExec executable;
    assert_ok(cublasSetStream(*state, stream));
    assert_ok(cublasSetPointerMode(*state, CUBLAS_POINTER_MODE_DEVICE));
    assert_ok(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    assert_ok(cublasGemmBatchedEx(*state, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, numbers + ALPHA,
                                  (const void **)pointers, CUDA_R_32F, 1, (const void **)pointers,
                                  CUDA_R_32F, 1, numbers + BETA, pointers + 1, CUDA_R_32F, 1, 1,
                                  CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
    assert_ok(cuStreamEndCapture(stream, &graph));
    assert_ok(cuGraphInstantiateWithFlags(&executable, graph, 0));
    assert_ok(cublasSetPointerMode(*state, CUBLAS_POINTER_MODE_HOST));
    assert_ok(cublasSetStream(*state, NULL));

    device_write(numbers, (float[]){2, 10, 3, 4}, 16);
    device_write(pointers, (void *[]){numbers + INPUT, numbers + OUTPUT}, 16);
    assert_ok(cuGraphLaunch(executable, NULL));
    device_read(&found, numbers + OUTPUT, sizeof found);
    assert_true(found == 2 * 3 * 3 + 10 * 4);
}

enum {
    OVERRUNS = 16
};

/* In each, one operand ends at the end of the mapping, plus the excess. */
static cublasStatus_t reach_the_end(cublasHandle_t blas, int which, int excess)
{
    const cublasOperation_t plain = CUBLAS_OP_N, turned = CUBLAS_OP_T;
    const cublasSideMode_t right = CUBLAS_SIDE_RIGHT;
    const cublasFillMode_t lower = CUBLAS_FILL_MODE_LOWER;
    float *in = (float *)word, *out = in + 64, *end = in + GRANULE / sizeof *in + excess;
    switch (which) {
    case 0:
        return cublasSaxpy(blas, 3, &one, in, 1, end - 5, -2);
    case 1:
        return cublasSgemv(blas, turned, 4, 2, &one, in, 4, end - 4, 1, &one, out, 1);
    case 2:
        return cublasSgemvStridedBatched(blas, plain, 2, 2, &one, end - 12, 2, 8, in, 1, 0, &one,
                                         out, 1, 2, 2);
    case 3:
        return cublasSger(blas, 2, 3, &one, in, 1, in, 1, end - 12, 5);
    case 4:
        return cublasSsyrk(blas, lower, turned, 3, 2, &one, end - 10, 4, &one, out, 3);
    case 5:
        return cublasStrmm(blas, right, lower, plain, CUBLAS_DIAG_UNIT, 2, 3, &one, end - 9, 3, in,
                           2, out, 2);
    case 6:
        return cublasSgeam(blas, plain, turned, 2, 3, &one, in, 2, &one, end - 7, 4, out, 2);
    case 7:
        return cublasSdgmm(blas, right, 2, 3, in, 2, end - 3, 1, out, 2);
    case 8:
        return cublasSgbmv(blas, plain, 4, 3, 1, 2, &one, end - 14, 5, in, 1, &one, out, 1);
    case 9:
        return cublasSspr(blas, lower, 4, &one, in, 1, end - 10);
    case 10:
        return cublasStbmv_64(blas, lower, plain, CUBLAS_DIAG_UNIT, 3, 1, end - 8, 3, out, 1);
    case 11:
        return cublasSsyrkx(blas, lower, plain, 3, 2, &one, in, 3, end - 7, 4, &one, out, 3);
    case 12:
        return cublasScalEx(blas, 2, &one, CUDA_R_32F, end - 2, CUDA_R_16F, 3, CUDA_R_32F);
    case 13:
        return cublasStrttp(blas, lower, 3, in, 3, end - 6);
    case 14:
        device_write(out, (float *[]){in, in + 8}, 2 * sizeof in);
        return cublasSgetrfBatched(blas, 2, (float **)out, 2, (int *)end - 4, (int *)in + 16, 2);
    default:
        assert_ok(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE));
        assert_ok(cublasSnrm2(blas, 2, in, 1, end - 1));
        return cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_HOST);
    }
}

static void assert_faults_and_reset(void)
{
    assert_int_equal(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
    assert_ok(cuDevicePrimaryCtxRelease(0));
    assert_ok(cuDevicePrimaryCtxReset(0));
    assert_ok(cuDevicePrimaryCtxRetain(&context, 0));
}

static void operands_are_checked_to_the_last_element(void **state)
{
    for (int which = 0; which < OVERRUNS; which++) {
        assert_ok(reach_the_end(*state, which, 0));
        assert_ok(cuCtxSynchronize());
        assert_ok(reach_the_end(*state, which, 1));
        assert_faults_and_reset();
    }
}

/* LAPACK would exchange rows with whatever lies there. */
static void a_pivot_outside_its_matrix_faults(void **state)
{
    float **pointers = (float **)word;
    int *pivots = (int *)word + 8, info;
    for (int pivot = 0; pivot <= 3; pivot += 3) {
        device_write(pointers, (void *[]){word + 16, word + 32}, 2 * sizeof *pointers);
        device_write(pivots, (int[]){1, pivot}, 2 * sizeof *pivots);
        assert_ok(cublasSgetrsBatched(*state, CUBLAS_OP_N, 2, 1, (const float **)pointers, 2,
                                      pivots, pointers + 1, 2, &info, 1));
        assert_faults_and_reset();
        assert_logged("pivot");
    }
}

/* Cut to 32 bits, each of these would be 1. */
static void a_size_beyond_32_bits_is_refused_and_never_cut_short(void **state)
{
    const cublasOperation_t plain = CUBLAS_OP_N;
    const int64_t huge = ((int64_t)1 << 32) + 1;
    float *x = (float *)word;
    const cublasStatus_t statuses[] = {
        cublasSscal_64(*state, huge, &one, x, 1),
        cublasSaxpy_64(*state, 2, &one, x, 1, x, 1 - 2 * (huge - 1)),
        cublasSgemv_64(*state, plain, 1, 2, &one, x, huge, x, 1, &one, x, 1),
        cublasSgbmv_64(*state, plain, 1, 1, huge, 0, &one, x, 2 * huge, x, 1, &one, x, 1),
        cublasSspr_64(*state, CUBLAS_FILL_MODE_LOWER, 1 << 16, &one, x, 1, x),
        cublasSgemm_64(*state, plain, plain, 1, 1, huge, &one, x, 1, x, huge, &one, x, 1),
        cublasSgemmStridedBatched_64(*state, plain, plain, 1, 1, 1, &one, x, 1, 0, x, 1, 0, &one, x,
                                     1, 0, huge),
    };
    for (size_t i = 0; i < sizeof statuses / sizeof *statuses; i++)
        assert_int_equal(statuses[i], CUBLAS_STATUS_NOT_SUPPORTED);
    assert_logged("Split the call");

    /* A step that is never taken may be of any size. */
    float found;
    device_write(x, (float[]){2, 3}, 2 * sizeof *x);
    assert_ok(cublasSaxpy_64(*state, 1, &one, x, huge, x + 1, -huge));
    device_read(&found, x + 1, sizeof found);
    assert_true(found == 5);
}

static void copies_of_halves_keep_every_bit(void **state)
{
    const uint32_t odd_nans = 0xfd017c01;
    device_write(word, &odd_nans, sizeof odd_nans);
    assert_ok(cublasCopyEx(*state, 2, word, CUDA_R_16F, 1, word + 1, CUDA_R_16F, -1));
    assert_int_equal(device_word(word + 1), 0x7c01fd01);
}

/* Last, because the context does not recover. */
static void a_matrix_out_of_bounds_faults(void **state)
{
    assert_ok(square(*state, 8, (char *)word + GRANULE - 252, CUDA_R_32F, 8));
    assert_int_equal(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
    assert_logged("cuBLAS");
    assert_int_equal(square(*state, 1, word, CUDA_R_32F, 1), CUBLAS_STATUS_EXECUTION_FAILED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BLAS_CHECKS,
        cmocka_unit_test(openblas_starts_no_threads),
        cmocka_unit_test(narrow_formats_round_to_nearest_even),
        cmocka_unit_test(bad_shapes_and_types_are_refused),
        cmocka_unit_test(sums_of_bytes_are_exact_beyond_a_floats_digits),
        cmocka_unit_test(a_graph_reads_pointer_arrays_and_device_scalars_when_it_runs),
        cmocka_unit_test(a_size_beyond_32_bits_is_refused_and_never_cut_short),
        cmocka_unit_test(copies_of_halves_keep_every_bit),
        cmocka_unit_test(operands_are_checked_to_the_last_element),
        cmocka_unit_test(a_pivot_outside_its_matrix_faults),
        cmocka_unit_test(a_matrix_out_of_bounds_faults),
    };
    return cmocka_run_group_tests(tests, open_blas, close_blas);
}
