/* cuSPARSE's older routines, which take sizes and arrays, against plain loops. */
#include "sparse_model.h"

static cusparseMatDescr_t describe(cusparseIndexBase_t base)
{
    cusparseMatDescr_t descriptor;
    assert_ok(cusparseCreateMatDescr(&descriptor));
    assert_ok(cusparseSetMatIndexBase(descriptor, base));
    assert_int_equal(cusparseGetMatIndexBase(descriptor), base);
    return descriptor;
}

static struct stored store_floats(struct model a, cusparseFormat_t format)
{
    return store(a, (struct storage){.format = format, .type = CUDA_R_32F});
}

#define BLOCKS descriptor, a.values, a.outer, a.inner, BLOCK

static void blocks_multiply_in_either_direction(void **state)
{
    (void)state;
    const cudaDataType type = CUDA_C_32F;
    struct model left = model_of(6, 4, type, 1, true), right = model_of(4, 3, type, 2, false);
    struct model old = model_of(6, 3, type, 3, false);
    for (int i = 0; i < 2; i++) {
        cusparseDirection_t direction = i ? CUSPARSE_DIRECTION_ROW : CUSPARSE_DIRECTION_COLUMN;
        cusparseMatDescr_t descriptor = describe(i);
        struct model expected = model_sum(2 * I, model_product(left, right), -1, old);
        struct stored a = store(left, (struct storage){CUSPARSE_FORMAT_BSR, type, false, i, i});
        struct dense b = store_dense(model_after(i, right), type, CUSPARSE_ORDER_COL);
        struct dense c = store_dense(old, type, CUSPARSE_ORDER_COL);
        const void *alpha = scalar_of(type, 2 * I), *beta = scalar_of(type, -1);
        assert_ok(cusparseCbsrmm(handle, direction, 0, i, 3, 3, 2, a.count, alpha, BLOCKS, b.values,
                                 b.leading, beta, c.values, c.leading));
        assert_dense(c, expected);

        b = store_dense(right, type, CUSPARSE_ORDER_COL);
        c = store_dense(old, type, CUSPARSE_ORDER_COL);
#define ONE_COLUMN(operation)                                                                  \
    cusparseCbsrmv(handle, direction, operation, 3, 2, a.count, alpha, BLOCKS, b.values, beta, \
                   c.values)
        assert_ok(ONE_COLUMN(0));
        expected.columns = 1;
        assert_dense(c, expected);
        assert_int_equal(ONE_COLUMN(1), CUSPARSE_STATUS_INVALID_VALUE);
        assert_ok(cusparseSetMatType(descriptor, CUSPARSE_MATRIX_TYPE_SYMMETRIC));
        assert_int_equal(ONE_COLUMN(0), CUSPARSE_STATUS_MATRIX_TYPE_NOT_SUPPORTED);
        assert_ok(cusparseDestroyMatDescr(descriptor));
    }
}

static struct model upper_triangle(void)
{
    struct model a = model_of(6, 6, CUDA_R_64F, 1, false);
    for (int row = 0; row < 6; row++)
        for (int column = 0; column < row; column++)
            a.at[row][column] = 0;
    return a;
}

static const struct storage blocks = {CUSPARSE_FORMAT_BSR, CUDA_R_64F, .is_by_rows = true};

static void blocks_solve_with_either_matrix_transposed(void **state)
{
    (void)state;
    struct model x = model_of(6, 3, CUDA_R_64F, 2, false);
    struct stored a = store(upper_triangle(), blocks);
    cusparseMatDescr_t descriptor = describe(0);
    assert_ok(cusparseSetMatFillMode(descriptor, CUSPARSE_FILL_MODE_UPPER));
    /* To transpose blocks, the library copies by a count that a kernel leaves. */
    for (int i = 0; i < 2 + (int)by_kernel(2); i++) {
        int on_a = i / 2, on_b = i % 2;
        cusparseOrder_t order = on_b ? CUSPARSE_ORDER_ROW : CUSPARSE_ORDER_COL;
        struct dense b =
            store_dense(model_product(model_after(on_a, upper_triangle()), x), CUDA_R_64F, order);
        struct dense c = store_dense(x, CUDA_R_64F, order);
        bsrsm2Info_t info;
        int size;
#define MANY handle, CUSPARSE_DIRECTION_ROW, on_a, on_b, 3, 3, a.count
        assert_ok(cusparseCreateBsrsm2Info(&info));
        assert_ok(cusparseDbsrsm2_bufferSize(MANY, BLOCKS, info, &size));
        void *buffer = buffer_of(size);
        assert_ok(cusparseDbsrsm2_analysis(MANY, BLOCKS, info, 0, buffer));
        assert_ok(cusparseDbsrsm2_solve(MANY, &(double){2}, BLOCKS, info, b.values, b.leading,
                                        c.values, c.leading, 0, buffer));
        assert_dense(c, model_sum(2, x, 0, x));
        assert_ok(cusparseDestroyBsrsm2Info(info));
    }
    assert_ok(cusparseDestroyMatDescr(descriptor));
}

static void assert_pivot(bsrsv2Info_t info, int expected)
{
    int found;
    cusparseStatus_t status = cusparseXbsrsv2_zeroPivot(handle, info, &found);
    assert_computed(status, expected < 0 ? 0 : CUSPARSE_STATUS_ZERO_PIVOT);
    assert_computed(found, expected);
}

static void blocks_solve_for_a_vector_or_name_a_zero_pivot(void **state)
{
    (void)state;
    struct model left = upper_triangle(), x = model_of(6, 1, CUDA_R_64F, 2, false);
    struct stored a = store(left, blocks);
    struct dense b = store_dense(model_product(left, x), CUDA_R_64F, CUSPARSE_ORDER_COL);
    struct dense c = store_dense(x, CUDA_R_64F, CUSPARSE_ORDER_COL);
    cusparseMatDescr_t descriptor = describe(0);
    assert_ok(cusparseSetMatFillMode(descriptor, CUSPARSE_FILL_MODE_UPPER));
    bsrsv2Info_t info;
    int size;
#define ONE handle, CUSPARSE_DIRECTION_ROW, 0, 3, a.count
    assert_ok(cusparseCreateBsrsv2Info(&info));
    assert_int_equal(cusparseXbsrsv2_zeroPivot(handle, info, &size), CUSPARSE_STATUS_INVALID_VALUE);
    assert_ok(cusparseDbsrsv2_bufferSize(ONE, BLOCKS, info, &size));
    void *buffer = buffer_of(size);
    assert_ok(cusparseDbsrsv2_analysis(ONE, BLOCKS, info, 0, buffer));
    assert_pivot(info, -1);
    assert_ok(
        cusparseDbsrsv2_solve(ONE, &(double){3}, BLOCKS, info, b.values, c.values, 0, buffer));
    assert_dense(c, model_sum(3, x, 0, x));

    left.at[3][3] = 0;
    a.values = store(left, blocks).values;
    assert_ok(
        cusparseDbsrsv2_solve(ONE, &(double){3}, BLOCKS, info, b.values, c.values, 0, buffer));
    assert_pivot(info, 1);
    assert_ok(cusparseDestroyBsrsv2Info(info));
    assert_ok(cusparseDestroyMatDescr(descriptor));
}

static void a_sum_counts_its_entries_for_the_host_or_the_device(void **state)
{
    (void)state;
    struct model left = model_of(6, 5, CUDA_R_32F, 1, true),
                 right = model_of(6, 5, CUDA_R_32F, 2, true);
    struct stored a = store_floats(left, CUSPARSE_FORMAT_CSR),
                  b = store_floats(right, CUSPARSE_FORMAT_CSR);
    struct stored c = store_floats(model_of(6, 5, CUDA_R_32F, 3, false), CUSPARSE_FORMAT_CSR);
    struct stored expected = store_floats(model_sum(2, left, 3, right), CUSPARSE_FORMAT_CSR);
    cusparseMatDescr_t d = describe(0);
    size_t size;
    int count;
#define SUM                                                                                     \
    handle, 6, 5, &(float){2}, d, a.count, a.values, a.outer, a.inner, &(float){3}, d, b.count, \
        b.values, b.outer, b.inner, d, c.values, c.outer, c.inner
#define PATTERNS \
    handle, 6, 5, d, a.count, a.outer, a.inner, d, b.count, b.outer, b.inner, d, c.outer
    assert_ok(cusparseScsrgeam2_bufferSizeExt(SUM, &size));
    void *buffer = buffer_of(size);
    assert_ok(cusparseXcsrgeam2Nnz(PATTERNS, &count, buffer));
    assert_computed(count, expected.count);
    assert_ok(cusparseScsrgeam2(SUM, buffer));
    assert_stored(c, expected, 6, sizeof(float));

    assert_ok(cusparseSetPointerMode(handle, CUSPARSE_POINTER_MODE_DEVICE));
    assert_ok(cusparseXcsrgeam2Nnz(PATTERNS, (int *)words, buffer));
    assert_ok(cudaStreamSynchronize(stream));
    assert_computed(device_word(words), expected.count);
    assert_ok(cusparseDestroyMatDescr(d));
}

static void formats_convert(void **state)
{
    (void)state;
    struct model a = model_of(6, 5, CUDA_R_32F, 1, true);
    struct stored csr = store_floats(a, CUSPARSE_FORMAT_CSR),
                  coo = store_floats(a, CUSPARSE_FORMAT_COO);
    struct stored csc = store_floats(model_of(6, 5, CUDA_R_32F, 2, false), CUSPARSE_FORMAT_CSC);
    assert_ok(cusparseXcoo2csr(handle, coo.outer, coo.count, 6, (int *)words, 0));
    assert_same_bytes(words, csr.outer, 7 * sizeof(int));
    assert_ok(cusparseXcsr2coo(handle, csr.outer, csr.count, 6, (int *)words, 0));
    assert_same_bytes(words, coo.outer, coo.count * sizeof(int));
    size_t size;
#define TRANSPOSE                                                                                \
    handle, 6, 5, csr.count, csr.values, csr.outer, csr.inner, csc.values, csc.outer, csc.inner, \
        CUDA_R_32F, CUSPARSE_ACTION_NUMERIC, 0, CUSPARSE_CSR2CSC_ALG1
    assert_ok(cusparseCsr2cscEx2_bufferSize(TRANSPOSE, &size));
    assert_ok(cusparseCsr2cscEx2(TRANSPOSE, buffer_of(size)));
    assert_stored(csc, store_floats(a, CUSPARSE_FORMAT_CSC), 5, sizeof(float));
}

#define FOUR(...) kept_copy((int[4]){__VA_ARGS__}, 4 * sizeof(int))
#define assert_four(array, ...) assert_same_bytes(array, FOUR(__VA_ARGS__), 4 * sizeof(int))

static void sorts_give_their_permutation(void **state)
{
    (void)state;
    int *rows = FOUR(2, 0, 1, 0), *columns = FOUR(0, 1, 2, 3), *p = FOUR(9, 9, 9, 9);
    size_t size;
    assert_ok(cusparseCreateIdentityPermutation(handle, 4, p));
    assert_ok(cusparseXcoosort_bufferSizeExt(handle, 3, 4, 4, rows, columns, &size));
    assert_ok(cusparseXcoosortByRow(handle, 3, 4, 4, rows, columns, p, buffer_of(size)));
    assert_four(rows, 0, 0, 1, 2);
    assert_four(columns, 1, 3, 2, 0);
    assert_four(p, 1, 3, 2, 0);
    assert_ok(cusparseXcoosortByColumn(handle, 3, 4, 4, rows, columns, p, buffer_of(size)));
    assert_four(rows, 2, 0, 1, 0);
    assert_four(p, 0, 1, 2, 3);

    cusparseMatDescr_t descriptor = describe(0);
    int *offsets = FOUR(0, 3, 3, 4);
    columns = FOUR(3, 0, 2, 1);
    assert_ok(cusparseXcsrsort_bufferSizeExt(handle, 3, 4, 4, offsets, columns, &size));
    assert_ok(cusparseXcsrsort(handle, 3, 4, 4, descriptor, offsets, columns, p, buffer_of(size)));
    assert_four(columns, 0, 2, 3, 1);
    assert_four(p, 1, 2, 0, 3);
    rows = FOUR(2, 3, 0, 1);
    assert_ok(cusparseXcscsort_bufferSizeExt(handle, 4, 3, 4, offsets, rows, &size));
    assert_ok(cusparseXcscsort(handle, 4, 3, 4, descriptor, offsets, rows, p, buffer_of(size)));
    assert_four(rows, 0, 2, 3, 1);
    assert_four(p, 0, 1, 2, 3);
    assert_ok(cusparseDestroyMatDescr(descriptor));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SPARSE_TEST(blocks_multiply_in_either_direction),
        SPARSE_TEST(blocks_solve_with_either_matrix_transposed),
        SPARSE_TEST(blocks_solve_for_a_vector_or_name_a_zero_pivot),
        SPARSE_TEST(a_sum_counts_its_entries_for_the_host_or_the_device),
        SPARSE_TEST(formats_convert),
        SPARSE_TEST(sorts_give_their_permutation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
