/* cuBLAS's products in narrow and mixed formats, and in groups, against plain loops. */
#include <cublas_v2.h>

#include "api/cublas/halves.h"
#include "blas_model.h"
#include "matrix.h"

enum {
    M = 16,
    N = 8,
    K = 24
};

static const float alpha = 2, beta = -1;

struct product {
    struct matrix a, b, c;
};

static struct product create_product(cudaDataType input, cudaDataType output, int m, int n,
                                     int batch)
{
    struct product product = {matrix_create(input, m, K, batch, 1),
                              matrix_create(input, K, n, batch, 2),
                              matrix_create(output, m, n, batch, 3)};
    assert_ok(cudaDeviceSynchronize());
    return product;
}

static void assert_product(struct product *p, double scale)
{
    int m = p->c.rows, n = p->c.columns;
    assert_ok(cudaDeviceSynchronize());
    for (int i = 0; i < p->c.batch * m * n; i++) {
        int row = i % m, column = i / m % n, index = i / m / n;
        double sum = 0, *c = matrix_at(&p->c, index, row, column);
        for (int j = 0; j < K; j++)
            sum += *matrix_at(&p->a, index, row, j) * *matrix_at(&p->b, index, j, column);
        *c = scale * sum + beta * *c;
    }
    /* Only bfloat16 has too few digits for these sums. */
    assert_matrix_on_device(&p->c, p->c.type == CUDA_R_16BF ? 1 : 0);
    matrix_free(&p->a);
    matrix_free(&p->b);
    matrix_free(&p->c);
}

#define CALL_NOW(name, ...) assert_ok(IN_WIDTH(name, name##_64, __VA_ARGS__))
#define SHAPE CUBLAS_OP_N, CUBLAS_OP_N, M, N, K
#define STRIDE_OF(x) (long long)p.x.stride
#define ONE(x) p.x.device, p.x.leading
#define POINTERS(x) (void *)p.x.pointers, p.x.leading
#define TYPED(x) p.x.device, p.x.type, p.x.leading
#define TYPED_POINTERS(x) (void *)p.x.pointers, p.x.type, p.x.leading
#define METHOD CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT

static void halves_multiply_alone_and_in_batches(void **state)
{
    (void)state;
    uint16_t scalars[2];
    encode_number(CUDA_R_16F, alpha, &scalars[0]);
    encode_number(CUDA_R_16F, beta, &scalars[1]);
    for (int i = 0; i < 6; i++) {
        is_wide = i % 2;
        struct product p = create_product(CUDA_R_16F, CUDA_R_16F, M, N, i < 2 ? 1 : BATCH);
        if (i < 2)
            CALL_NOW(cublasHgemm, SHAPE, scalars, ONE(a), ONE(b), scalars + 1, ONE(c));
        else if (i < 4)
            CALL_NOW(cublasHgemmBatched, SHAPE, scalars, POINTERS(a), POINTERS(b), scalars + 1,
                     POINTERS(c), BATCH);
        else
            CALL_NOW(cublasHgemmStridedBatched, SHAPE, scalars, ONE(a), STRIDE_OF(a), ONE(b),
                     STRIDE_OF(b), scalars + 1, ONE(c), STRIDE_OF(c), BATCH);
        assert_product(&p, alpha);
    }
}

static void products_by_type_take_sizes_of_either_width(void **state)
{
    (void)state;
    for (int i = 0; i < 8; i++) {
        is_wide = i % 2;
        struct product p = create_product(CUDA_R_16F, CUDA_R_32F, M, N, i < 4 ? 1 : BATCH);
        if (i < 2)
            CALL_NOW(cublasSgemmEx, SHAPE, &alpha, TYPED(a), TYPED(b), &beta, TYPED(c));
        else if (i < 4)
            CALL_NOW(cublasGemmEx, SHAPE, &alpha, TYPED(a), TYPED(b), &beta, TYPED(c), METHOD);
        else if (i < 6)
            CALL_NOW(cublasGemmBatchedEx, SHAPE, &alpha, TYPED_POINTERS(a), TYPED_POINTERS(b),
                     &beta, TYPED_POINTERS(c), BATCH, METHOD);
        else
            CALL_NOW(cublasGemmStridedBatchedEx, SHAPE, &alpha, TYPED(a), STRIDE_OF(a), TYPED(b),
                     STRIDE_OF(b), &beta, TYPED(c), STRIDE_OF(c), BATCH, METHOD);
        assert_product(&p, alpha);
    }
}

#define GEMV(letters)                                                                              \
    (by_pointer ? CALL_NOW(cublas##letters##gemvBatched, CUBLAS_OP_N, M, K, &alpha, POINTERS(a),   \
                           (void *)p.b.pointers, 1, &beta, (void *)p.c.pointers, 1, BATCH)         \
                : CALL_NOW(cublas##letters##gemvStridedBatched, CUBLAS_OP_N, M, K, &alpha, ONE(a), \
                           STRIDE_OF(a), p.b.device, 1, STRIDE_OF(b), &beta, p.c.device, 1,        \
                           STRIDE_OF(c), BATCH))

static void narrow_matrices_multiply_vectors_in_batches(void **state)
{
    (void)state;
    for (int i = 0; i < 16; i++) {
        is_wide = i & 1;
        bool by_pointer = i & 2, into_floats = i & 4;
        cudaDataType input = i & 8 ? CUDA_R_16BF : CUDA_R_16F;
        struct product p = create_product(input, into_floats ? CUDA_R_32F : input, M, 1, BATCH);
        if (input == CUDA_R_16F)
            into_floats ? GEMV(HSS) : GEMV(HSH);
        else
            into_floats ? GEMV(TSS) : GEMV(TST);
        assert_product(&p, alpha);
    }
}

static void complex_bytes_multiply_into_floats(void **state)
{
    (void)state;
    const int8_t a[] = {1, 2, 3, -4, 0, 0, 0, 0}, b[] = {5, -6, -7, 8, 0, 0, 0, 0};
    const cuComplex one = {1, 0}, zero = {0, 0};
    device_write(words, a, sizeof a);
    device_write(words + 4, b, sizeof b);
    assert_ok(cudaDeviceSynchronize());
    assert_ok(cublasCgemmEx(blas, CUBLAS_OP_C, CUBLAS_OP_N, 1, 1, 4, &one, words, CUDA_C_8I, 4,
                            words + 4, CUDA_C_8I, 4, &zero, words + 8, CUDA_C_32F, 1));
    assert_ok(cudaDeviceSynchronize());
    float complex found;
    device_read(&found, words + 8, sizeof found);
    assert_computed(found == (1 - 2 * I) * (5 - 6 * I) + (3 + 4 * I) * (-7 + 8 * I), true);
}

/* The groups' own arrays of pointers, one after the other. */
static void *joined(const struct matrix *first, const struct matrix *second)
{
    void *all[2 * BATCH];
    device_read(all, first->pointers, (size_t)first->batch * sizeof *all);
    device_read(all + first->batch, second->pointers, (size_t)second->batch * sizeof *all);
    return device_copy_of(all, (size_t)(first->batch + second->batch) * sizeof *all);
}

#define EACH(member) \
    (is_wide ? (void *)(int64_t[]){p.member, q.member} : (void *)(int[]){p.member, q.member})
#define GROUP_SHAPES plain, plain, EACH(c.rows), EACH(c.columns), EACH(a.columns), alphas
#define GROUPS                                                                          \
    GROUP_SHAPES, a, EACH(a.leading), b, EACH(b.leading), betas, c, EACH(c.leading), 2, \
        EACH(c.batch)

static void check_groups(cudaDataType type, bool by_type)
{
    const cublasOperation_t plain[] = {CUBLAS_OP_N, CUBLAS_OP_N};
    const float floats[] = {2, 1, beta, beta};
    const double doubles[] = {2, 1, beta, beta};
    bool is_double = type == CUDA_R_64F;
    const void *alphas = is_double ? (const void *)doubles : floats;
    const void *betas = is_double ? (const void *)&doubles[2] : &floats[2];
    struct product p = create_product(type, type, M, N, 2),
                   q = create_product(type, type, 40, 3, 3);
    void *a = joined(&p.a, &q.a), *b = joined(&p.b, &q.b), *c = joined(&p.c, &q.c);
    assert_ok(cudaDeviceSynchronize());
    if (by_type)
        CALL_NOW(cublasGemmGroupedBatchedEx, GROUP_SHAPES, a, type, EACH(a.leading), b, type,
                 EACH(b.leading), betas, c, type, EACH(c.leading), 2, EACH(c.batch),
                 is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F);
    else if (is_double)
        CALL_NOW(cublasDgemmGroupedBatched, GROUPS);
    else
        CALL_NOW(cublasSgemmGroupedBatched, GROUPS);
    assert_product(&p, 2);
    assert_product(&q, 1);
    device_free(a);
    device_free(b);
    device_free(c);
}

static void each_group_of_products_has_its_own_shape_and_scalars(void **state)
{
    (void)state;
    const cudaDataType types[] = {CUDA_R_32F, CUDA_R_64F, CUDA_R_16F, CUDA_R_16BF};
    for (int i = 0; i < 8; i++) {
        is_wide = i % 2;
        check_groups(types[i / 2], true);
        if (i < 4)
            check_groups(types[i / 2], false);
    }
}

/* The first group is good, and would store 0 in the first word. */
static cublasStatus_t multiply_groups(int second_rows)
{
    const cublasOperation_t plain[] = {CUBLAS_OP_N, CUBLAS_OP_N};
    const int ones[] = {1, 1}, rows[] = {1, second_rows};
    const float zeros[] = {0, 0};
    void *pointers = words + 4;
    device_write(pointers, (void *[]){words, words}, 2 * sizeof(void *));
    return cublasSgemmGroupedBatched(blas, plain, plain, rows, ones, ones, zeros, pointers, ones,
                                     pointers, ones, zeros, pointers, ones, 2, ones);
}

static void one_bad_group_or_scalars_on_the_device_stop_all_groups(void **state)
{
    (void)state;
    device_write(words, &(uint32_t){7}, sizeof(uint32_t));
    assert_int_equal(multiply_groups(-1), CUBLAS_STATUS_INVALID_VALUE);
    assert_int_equal(multiply_groups(2), CUBLAS_STATUS_INVALID_VALUE);
    assert_ok(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE));
    assert_int_equal(multiply_groups(1), CUBLAS_STATUS_NOT_SUPPORTED);
    assert_ok(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_HOST));
    assert_ok(cudaDeviceSynchronize());
    assert_words(words, 1, 7);
}

static void types_that_do_not_go_together_are_refused_at_once(void **state)
{
    (void)state;
    const cudaDataType half = CUDA_R_16F, single = CUDA_R_32F, unknown = (cudaDataType)99;
    double numbers[5] = {0};
    void *x = words, *y = words + 64;
    const cublasStatus_t statuses[] = {
        cublasScalEx(blas, 2, numbers, half, x, half, 1, half),
        cublasAxpyEx(blas, 2, numbers, single, x, half, 1, y, single, 1, single),
        cublasCopyEx(blas, 2, x, half, 1, y, single, 1),
        cublasSwapEx(blas, 2, x, unknown, 1, y, unknown, 1),
        cublasDotEx(blas, 2, x, half, 1, y, half, 1, numbers, single, single),
        cublasDotEx(blas, 0, x, half, 1, y, half, 1, numbers, single, single),
        cublasNrm2Ex(blas, 2, x, half, 1, numbers, single, single),
        cublasAsumEx(blas, 2, x, half, 1, numbers, half, single),
        cublasIamaxEx(blas, 2, x, CUDA_R_8I, 1, (int *)numbers),
        cublasRotEx(blas, 2, x, half, 1, y, half, 1, numbers, numbers, single, single),
        cublasRotmEx(blas, 2, x, half, 1, y, half, 1, numbers, single, single),
        cublasRotgEx(blas, numbers, numbers + 1, half, numbers + 2, numbers + 3, single, single),
        cublasCherkEx(blas, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, 2, 2, &alpha, x, half, 2, &beta, y,
                      CUDA_C_32F, 2),
    };
    for (size_t i = 0; i < sizeof statuses / sizeof *statuses; i++)
        if (statuses[i] != CUBLAS_STATUS_NOT_SUPPORTED)
            fail_msg("call %zu gave %d", i, statuses[i]);
    assert_ok(cudaDeviceSynchronize());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(halves_multiply_alone_and_in_batches),
        cmocka_unit_test(products_by_type_take_sizes_of_either_width),
        cmocka_unit_test(narrow_matrices_multiply_vectors_in_batches),
        cmocka_unit_test(complex_bytes_multiply_into_floats),
        cmocka_unit_test(each_group_of_products_has_its_own_shape_and_scalars),
        cmocka_unit_test(one_bad_group_or_scalars_on_the_device_stop_all_groups),
        cmocka_unit_test(types_that_do_not_go_together_are_refused_at_once),
    };
    return cmocka_run_group_tests(tests, open_model, close_model);
}
