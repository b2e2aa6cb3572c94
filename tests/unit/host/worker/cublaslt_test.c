/* What the worker lets through to a cuBLASLt that refuses nothing, and the spans that it checks. */
#include "api/cublaslt/attributes.h"
#include "generated/api/cublaslt/host.h"
#include "testing.h"

#define assert_invalid(call) assert_int_equal((call), CUBLAS_STATUS_INVALID_VALUE)
#define assert_passed_on(call) assert_int_equal((call), CUBLAS_STATUS_SUCCESS)

struct cublaslt_functions host_cublaslt;

static char memory[2];
static void *const real = &memory[0], *const imaginary = &memory[1];

static struct lt_product product;
static struct lt_transform transform;
static struct lt_scalars scalars;
static struct {
    void *alpha, *beta, *c, *planes[LT_OPERANDS], *scales[LT_SCALES], *workspace;
} given;

static cublasStatus_t accept_anything(void)
{
    return CUBLAS_STATUS_SUCCESS;
}

static int start(void **state)
{
    (void)state;
    cublasStatus_t (*const function)(void) = accept_anything;
    for (size_t at = 0; at < sizeof host_cublaslt; at += sizeof function)
        memcpy((char *)&host_cublaslt + at, (const void *)&function, sizeof function);
    product = (struct lt_product){.operation = lt_new_operation(CUBLAS_COMPUTE_32F, CUDA_C_32F)};
    transform = (struct lt_transform){.transformation.scale_type = CUDA_C_32F};
    for (int i = 0; i < LT_OPERANDS; i++)
        product.layouts[i] = lt_new_layout(CUDA_C_32F, 4, 4, 4);
    memcpy(transform.layouts, product.layouts, sizeof transform.layouts);
    scalars = (struct lt_scalars){0};
    memset(&given, 0, sizeof given);
    given.c = given.workspace = real;
    return 0;
}

static cublasStatus_t multiply(void)
{
    void **planes = given.planes, **scales = given.scales;
    return lt_multiply(NULL, &product, NULL, &scalars, given.alpha, given.beta, real, real, given.c,
                       real, planes[LT_A], planes[LT_B], planes[LT_C], planes[LT_D], NULL, NULL,
                       scales[LT_A_SCALE], scales[LT_B_SCALE], scales[LT_C_SCALE],
                       scales[LT_D_SCALE], scales[LT_AUX_SCALE], scales[LT_D_OUT_SCALE], NULL, NULL,
                       NULL, given.workspace, 1, 0, NULL);
}

static cublasStatus_t run_transform(void)
{
    return lt_transform(NULL, &transform, &scalars, NULL, NULL, real, real, real,
                        given.planes[LT_A], given.planes[LT_B], given.planes[LT_C], 0, NULL);
}

static void a_second_plane_cannot_lie_at_null(void **state)
{
    (void)state;
    for (int i = 0; i < LT_OPERANDS; i++) {
        product.layouts[i].plane_offset = LT_FULL_ALIGNMENT;
        assert_invalid(multiply());
        if (i != LT_D) {
            transform.layouts[i].plane_offset = LT_FULL_ALIGNMENT;
            assert_invalid(run_transform());
        }
        given.planes[i] = imaginary;
        assert_passed_on(multiply());
        assert_passed_on(run_transform());
    }
}

static void a_vector_of_scalars_or_scales_cannot_lie_at_null(void **state)
{
    (void)state;
    product.operation.pointer_mode = CUBLASLT_POINTER_MODE_DEVICE_VECTOR;
    given.alpha = real;
    assert_invalid(multiply());
    given.beta = real;
    assert_passed_on(multiply());
    for (int i = 0; i < LT_SCALES; i++) {
        product.operation.scale_modes[i] = CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F;
        product.operation.pointers[i] = LT_FULL_ALIGNMENT;
        assert_invalid(multiply());
        given.scales[i] = real;
        assert_passed_on(multiply());
    }
    given.alpha = NULL;
    assert_invalid(multiply());
}

static void a_workspace_with_a_size_cannot_lie_at_null(void **state)
{
    (void)state;
    assert_passed_on(multiply());
    given.workspace = NULL;
    assert_invalid(multiply());
}

static void c_may_be_null_whatever_the_signs_of_a_complex_beta_of_zero(void **state)
{
    (void)state;
    given.c = NULL;
    memcpy(scalars.beta, (float[]){-0.0f, -0.0f}, 2 * sizeof(float));
    assert_passed_on(multiply());
    product.operation.scale_type = CUDA_C_64F;
    assert_invalid(multiply());
    memcpy(scalars.beta, (double[]){-0.0, -0.0}, 2 * sizeof(double));
    assert_passed_on(multiply());
    memcpy(scalars.beta, (double[]){0, 1}, 2 * sizeof(double));
    assert_invalid(multiply());
}

static void only_a_transform_spans_a_byte_for_each_element_of_4_bits(void **state)
{
    (void)state;
    transform.layouts[LT_A] = product.layouts[LT_A] = lt_new_layout(CUDA_R_4F_E2M1, 32, 3, 100);
    assert_int_equal(lt_transformed_bytes(&transform, LT_A).end, 232);
    assert_int_equal(lt_operand_bytes(&product, LT_A).end, 116);
}

/* The shapes are those in "Scaling factors layouts" and its neighbours, in cuBLAS's manual. */
static void scales_span_the_shapes_that_nvidia_documents(void **state)
{
    (void)state;
    enum {
        M = 132,
        N = 260,
        K = 640
    };
    static const struct {
        int32_t mode, of_a, of_b;
    } sizes[] = {
        {CUBLASLT_MATMUL_MATRIX_SCALE_SCALAR_32F, 4, 4},
        {CUBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE4M3, 256 * 40, 384 * 40},
        {CUBLASLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0, 256 * 20, 384 * 20},
        {CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F, M * 4, N * 4},
        {CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F, M * 5 * 4, N * 5 * 4},
        {CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F, 8 * 2 * 4, 8 * 3 * 4},
    };
    product.operation.transposes[LT_A] = CUBLAS_OP_T;
    product.layouts[LT_A] = lt_new_layout(CUDA_R_8F_E4M3, K, M, K);
    product.layouts[LT_D] = lt_new_layout(CUDA_R_16BF, M, N, M);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        int32_t *modes = product.operation.scale_modes;
        modes[LT_A_SCALE] = modes[LT_B_SCALE] = sizes[i].mode;
        assert_int_equal(lt_scale_bytes(&product, LT_A_SCALE).end, sizes[i].of_a);
        assert_int_equal(lt_scale_bytes(&product, LT_B_SCALE).end, sizes[i].of_b);
    }
}

#define TEST(name) cmocka_unit_test_setup(name, start)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_second_plane_cannot_lie_at_null),
        TEST(a_vector_of_scalars_or_scales_cannot_lie_at_null),
        TEST(a_workspace_with_a_size_cannot_lie_at_null),
        TEST(c_may_be_null_whatever_the_signs_of_a_complex_beta_of_zero),
        TEST(only_a_transform_spans_a_byte_for_each_element_of_4_bits),
        TEST(scales_span_the_shapes_that_nvidia_documents),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
