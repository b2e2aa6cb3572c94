/* cuSPARSE's generic API, against plain loops. */
#include <limits.h>

#include "sparse_model.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define FLOAT(value) scalar_of(CUDA_R_32F, value)

static const struct storage csr = {.format = CUSPARSE_FORMAT_CSR, .type = CUDA_R_32F};

static struct model floats(int rows, int columns, unsigned seed, bool is_gappy)
{
    return model_of(rows, columns, CUDA_R_32F, seed, is_gappy);
}

static struct dense by_columns(struct model a)
{
    return store_dense(a, CUDA_R_32F, CUSPARSE_ORDER_COL);
}

static void *buffer_for_product(struct stored a, struct dense x, struct dense y)
{
    size_t size;
    assert_ok(cusparseSpMV_bufferSize(handle, 0, FLOAT(1), a.descriptor, x.vector, FLOAT(0),
                                      y.vector, CUDA_R_32F, 0, &size));
    return buffer_of(size);
}

static cusparseStatus_t multiply(const void *alpha, struct stored a, struct dense x,
                                 const void *beta, struct dense y, void *buffer)
{
    return cusparseSpMV(handle, 0, alpha, a.descriptor, x.vector, beta, y.vector, CUDA_R_32F, 0,
                        buffer);
}

static int use_a_wild_index(void)
{
    sparse_set_up(NULL);
    struct stored a = store(floats(4, 4, 1, false), csr);
    struct dense x = by_columns(floats(4, 1, 2, false)), y = by_columns(floats(4, 1, 3, false));
    device_write(a.inner, &(int){INT_MAX}, sizeof(int));
    multiply(FLOAT(1), a, x, FLOAT(0), y, buffer_for_product(a, x, y));
    return cudaStreamSynchronize(stream) != by_kernel(cudaErrorIllegalAddress);
}

/* It comes first, as its child needs a parent that has not started CUDA. */
static void an_index_far_outside_the_matrix_faults(void **state)
{
    (void)state;
    assert_ok(in_child_process(use_a_wild_index));
}

static void check_products(struct storage storage, int on_a, int on_b, cusparseOrder_t order)
{
    cudaDataType type = storage.type, compute = type == CUDA_R_16BF ? CUDA_R_32F : type;
    struct model left = model_of(6, 4, type, 1, true), right = model_of(4, 3, type, 2, false);
    struct model old = model_of(6, 3, type, 3, false);
    struct model expected = model_sum(2, model_product(left, right), -1, old);
    cusparseSpMatDescr_t a = store(model_after(on_a, left), storage).descriptor;
    struct dense b = store_dense(model_after(on_b, right), type, order),
                 c = store_dense(old, type, order);
    const void *alpha = scalar_of(compute, 2), *beta = scalar_of(compute, -1);
    size_t size;
#define PRODUCT handle, on_a, on_b, alpha, a, b.matrix, beta, c.matrix, compute, 0
    assert_ok(cusparseSpMM_bufferSize(PRODUCT, &size));
    observe(size);
    assert_ok(cusparseSpMM(PRODUCT, buffer_of(size)));
    assert_dense(c, expected);

    b = store_dense(right, type, CUSPARSE_ORDER_COL);
    c = store_dense(old, type, CUSPARSE_ORDER_COL);
#define ONE_COLUMN handle, on_a, alpha, a, b.vector, beta, c.vector, compute, 0
    assert_ok(cusparseSpMV_bufferSize(ONE_COLUMN, &size));
    assert_ok(cusparseSpMV(ONE_COLUMN, buffer_of(size)));
    expected.columns = 1;
    assert_dense(c, expected);
}

static void every_format_and_type_multiplies(void **state)
{
    (void)state;
    const cusparseFormat_t formats[] = {CUSPARSE_FORMAT_CSR, CUSPARSE_FORMAT_CSC,
                                        CUSPARSE_FORMAT_COO};
    const cudaDataType types[] = {CUDA_R_32F, CUDA_R_64F, CUDA_R_16BF, CUDA_C_32F, CUDA_C_64F};
    for (unsigned i = 0; i < COUNT(formats) * COUNT(types); i++) {
        struct storage storage = {formats[i % 3], types[i % 5], i & 1, i >> 1 & 1, false};
        int turned = i % 5 < 3 || storage.format == CUSPARSE_FORMAT_CSC ? 1 : 2;
        check_products(storage, i & 4 ? turned : PLAIN, i & 8 ? 1 : PLAIN,
                       i & 2 ? CUSPARSE_ORDER_ROW : CUSPARSE_ORDER_COL);
    }
    check_products((struct storage){CUSPARSE_FORMAT_BSR, CUDA_R_32F, .is_by_rows = true}, PLAIN,
                   PLAIN, CUSPARSE_ORDER_COL);
}

static void a_batch_may_share_its_sparse_matrix(void **state)
{
    (void)state;
    struct model left = floats(5, 4, 1, true), right = floats(4, 6, 2, false);
    cusparseSpMatDescr_t a = store(left, csr).descriptor;
    struct dense whole_b = by_columns(right), whole_c = by_columns(floats(5, 6, 3, false));
    cusparseDnMatDescr_t b, c;
    assert_ok(cusparseCreateDnMat(&b, 4, 2, LARGEST_SIDE, whole_b.values, CUDA_R_32F,
                                  CUSPARSE_ORDER_COL));
    assert_ok(cusparseCreateDnMat(&c, 5, 2, LARGEST_SIDE, whole_c.values, CUDA_R_32F,
                                  CUSPARSE_ORDER_COL));
    assert_ok(cusparseCsrSetStridedBatch(a, 3, 0, 0));
    assert_ok(cusparseDnMatSetStridedBatch(b, 3, INT64_C(2) * LARGEST_SIDE));
    assert_ok(cusparseDnMatSetStridedBatch(c, 3, INT64_C(2) * LARGEST_SIDE));
    size_t size;
#define BATCH handle, 0, 0, FLOAT(1), a, b, FLOAT(0), c, CUDA_R_32F, CUSPARSE_SPMM_CSR_ALG2
    assert_ok(cusparseSpMM_bufferSize(BATCH, &size));
    assert_ok(cusparseSpMM(BATCH, buffer_of(size)));
    assert_dense(whole_c, model_product(left, right));
    assert_ok(cusparseDestroyDnMat(b));
    assert_ok(cusparseDestroyDnMat(c));
}

static void a_sampled_product_keeps_to_the_pattern(void **state)
{
    (void)state;
    struct model left = floats(6, 3, 1, false), right = floats(3, 5, 2, false),
                 old = floats(6, 5, 3, true);
    struct model expected = model_sum(2, model_product(left, right), 3, old);
    for (int i = 0; i < 6 * 5; i++)
        expected.at[i / 5][i % 5] *= old.at[i / 5][i % 5] != 0;
    struct dense a = by_columns(model_after(1, left));
    struct dense b = store_dense(right, CUDA_R_32F, CUSPARSE_ORDER_ROW);
    struct stored c = store(old, csr);
    size_t size;
#define SAMPLE handle, 1, 0, FLOAT(2), a.matrix, b.matrix, FLOAT(3), c.descriptor, CUDA_R_32F, 0
    assert_ok(cusparseSDDMM_bufferSize(SAMPLE, &size));
    void *buffer = buffer_of(size);
    assert_ok(cusparseSDDMM_preprocess(SAMPLE, buffer));
    assert_ok(cusparseSDDMM(SAMPLE, buffer));
    assert_stored(c, store(expected, csr), 6, sizeof(float));
}

static int64_t count_of(cusparseSpMatDescr_t matrix)
{
    int64_t rows, columns, count;
    assert_ok(cusparseSpMatGetSize(matrix, &rows, &columns, &count));
    return count;
}

static void a_sparse_product_says_how_many_entries_it_has(void **state)
{
    (void)state;
    struct model left = floats(6, 4, 1, true), right = floats(4, 5, 2, true);
    struct model product = model_product(left, right);
    struct stored a = store(left, csr), b = store(right, csr),
                  c = store(floats(6, 5, 3, false), csr);
    struct stored empty = store((struct model){.rows = 6, .columns = 5}, csr);
    struct stored expected = store(model_sum(2, product, 0, product), csr);
    cusparseSpGEMMDescr_t plan;
    size_t size = 0;
    assert_ok(cusparseSpGEMM_createDescr(&plan));
#define GEMM                                                                                       \
    handle, 0, 0, FLOAT(2), a.descriptor, b.descriptor, FLOAT(0), empty.descriptor, CUDA_R_32F, 0, \
        plan
    assert_ok(cusparseSpGEMM_workEstimation(GEMM, &size, NULL));
    assert_ok(cusparseSpGEMM_workEstimation(GEMM, &size, buffer_of(size)));
    assert_ok(cusparseSpGEMM_compute(GEMM, &size, NULL));
    assert_ok(cusparseSpGEMM_compute(GEMM, &size, buffer_of(size)));
    assert_computed(count_of(empty.descriptor), expected.count);
    assert_ok(cusparseCsrSetPointers(empty.descriptor, c.outer, c.inner, c.values));
    assert_ok(cusparseSpGEMM_copy(GEMM));
    assert_stored(c, expected, 6, sizeof(float));
    assert_ok(cusparseSpGEMM_destroyDescr(plan));
}

static void check_solves(struct storage storage, int on_a, cusparseFillMode_t fill,
                         cusparseDiagType_t diagonal)
{
    cudaDataType type = storage.type;
    struct model whole = model_of(6, 6, type, 1, true), x = model_of(6, 3, type, 2, false);
    struct model triangle = whole;
    for (int row = 0; row < 6; row++) {
        for (int column = 0; column < 6; column++)
            triangle.at[row][column] *= fill ? column > row : column < row;
        whole.at[row][row] = 2;
        triangle.at[row][row] = diagonal ? 1 : 2;
    }
    cusparseSpMatDescr_t a = store(whole, storage).descriptor;
    assert_ok(cusparseSpMatSetAttribute(a, CUSPARSE_SPMAT_FILL_MODE, &fill, sizeof fill));
    assert_ok(cusparseSpMatSetAttribute(a, CUSPARSE_SPMAT_DIAG_TYPE, &diagonal, sizeof diagonal));
    struct dense b =
        store_dense(model_product(model_after(on_a, triangle), x), type, CUSPARSE_ORDER_COL);
    struct dense c = store_dense(x, type, CUSPARSE_ORDER_COL);
    cusparseSpSMDescr_t many;
    cusparseSpSVDescr_t one;
    size_t size;
#define MANY handle, on_a, 0, scalar_of(type, 2), a, b.matrix, c.matrix, type, 0, many
    assert_ok(cusparseSpSM_createDescr(&many));
    assert_ok(cusparseSpSM_bufferSize(MANY, &size));
    assert_ok(cusparseSpSM_analysis(MANY, buffer_of(size)));
    assert_ok(cusparseSpSM_solve(MANY));
    assert_dense(c, model_sum(2, x, 0, x));
    assert_ok(cusparseSpSM_destroyDescr(many));

#define ONE handle, on_a, scalar_of(type, 3), a, b.vector, c.vector, type, 0, one
    assert_ok(cusparseSpSV_createDescr(&one));
    assert_int_equal(cusparseSpSV_solve(ONE), CUSPARSE_STATUS_NOT_INITIALIZED);
    assert_ok(cusparseSpSV_bufferSize(ONE, &size));
    assert_ok(cusparseSpSV_analysis(ONE, buffer_of(size)));
    c = store_dense(x, type, CUSPARSE_ORDER_COL);
    assert_ok(cusparseSpSV_solve(ONE));
    x.columns = 1;
    assert_dense(c, model_sum(3, x, 0, x));
    assert_ok(cusparseSpSV_destroyDescr(one));
}

static void a_solve_uses_one_triangle(void **state)
{
    (void)state;
    const struct storage coo = {CUSPARSE_FORMAT_COO, CUDA_C_64F, true, CUSPARSE_INDEX_BASE_ONE,
                                false};
    check_solves(csr, PLAIN, CUSPARSE_FILL_MODE_LOWER, CUSPARSE_DIAG_TYPE_NON_UNIT);
    check_solves(csr, 1, CUSPARSE_FILL_MODE_UPPER, CUSPARSE_DIAG_TYPE_UNIT);
    check_solves(coo, 2, CUSPARSE_FILL_MODE_LOWER, CUSPARSE_DIAG_TYPE_NON_UNIT);
}

static void dense_and_sparse_convert_both_ways(void **state)
{
    (void)state;
    struct model a = floats(5, 5, 1, true), other = floats(5, 5, 2, false);
    for (cusparseFormat_t format = CUSPARSE_FORMAT_CSR; format <= CUSPARSE_FORMAT_COO; format++) {
        struct storage storage = {.format = format, .type = CUDA_R_32F};
        struct stored expected = store(a, storage), found = store(other, storage);
        struct dense dense = by_columns(other);
        size_t size;
        assert_ok(
            cusparseSparseToDense_bufferSize(handle, expected.descriptor, dense.matrix, 0, &size));
        assert_ok(
            cusparseSparseToDense(handle, expected.descriptor, dense.matrix, 0, buffer_of(size)));
        assert_dense(dense, a);
#define FROM_DENSE handle, dense.matrix, found.descriptor, 0
        assert_ok(cusparseDenseToSparse_bufferSize(FROM_DENSE, &size));
        void *buffer = buffer_of(size);
        assert_ok(cusparseDenseToSparse_analysis(FROM_DENSE, buffer));
        assert_computed(count_of(found.descriptor), expected.count);
        assert_ok(cusparseDenseToSparse_convert(FROM_DENSE, buffer));
        assert_stored(found, expected, format == CUSPARSE_FORMAT_COO ? 0 : 5, sizeof(float));
    }
}

static void a_sparse_vector_gathers_and_scatters(void **state)
{
    (void)state;
    struct model from = floats(6, 1, 1, false), to = floats(6, 1, 7, false);
    struct dense source = by_columns(from), target = by_columns(to);
    cusparseSpVecDescr_t chosen;
    assert_ok(cusparseCreateSpVec(&chosen, 6, 3, kept_copy((int[]){0, 3, 5}, 3 * sizeof(int)),
                                  buffer_of(3 * sizeof(float)), CUSPARSE_INDEX_32I, 0, CUDA_R_32F));
    assert_ok(cusparseGather(handle, source.vector, chosen));
    assert_ok(cusparseScatter(handle, chosen, target.vector));
    to.at[0][0] = from.at[0][0], to.at[3][0] = from.at[3][0], to.at[5][0] = from.at[5][0];
    assert_dense(target, to);
    assert_ok(cusparseDestroySpVec(chosen));
}

static void a_captured_product_reads_device_scalars_when_it_runs(void **state)
{
    (void)state;
    struct model left = floats(6, 4, 1, true), right = floats(4, 1, 2, false),
                 old = floats(6, 1, 3, false);
    struct stored a = store(left, csr);
    struct dense x = by_columns(right), y = by_columns(old);
    void *buffer = buffer_for_product(a, x, y);
    float *scalars = kept_copy((float[]){0, 0}, 2 * sizeof(float));
    assert_ok(cusparseSetPointerMode(handle, CUSPARSE_POINTER_MODE_DEVICE));
    assert_ok(cusparseSpMV_preprocess(handle, 0, scalars, a.descriptor, x.vector, scalars + 1,
                                      y.vector, CUDA_R_32F, 0, buffer));
    assert_ok(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    assert_ok(multiply(scalars, a, x, scalars + 1, y, buffer));
    cudaGraphExec_t graph = finish_capture(stream);
    device_write(scalars, (float[]){3, 2}, 2 * sizeof(float));
    run_graph(graph);
    assert_dense(y, model_sum(3, model_product(left, right), 2, old));
    assert_ok(cudaGraphExecDestroy(graph));
}

static void descriptors_give_back_what_they_hold(void **state)
{
    (void)state;
    struct stored a = store(floats(6, 4, 1, true),
                            (struct storage){CUSPARSE_FORMAT_CSC, CUDA_R_64F, true, 1, false});
    int64_t rows, columns, count;
    void *outer, *inner, *values;
    cusparseIndexType_t offset_type, index_type;
    cusparseIndexBase_t base;
    cudaDataType type;
    assert_ok(cusparseSpMatSetValues(a.descriptor, words));
    assert_ok(cusparseCscGet(a.descriptor, &rows, &columns, &count, &outer, &inner, &values,
                             &offset_type, &index_type, &base, &type));
    assert_true(rows == 6 && columns == 4 && count == a.count && base == 1 && type == CUDA_R_64F);
    assert_true(outer == a.outer && inner == a.inner && values == words);
    assert_true(offset_type == CUSPARSE_INDEX_64I && index_type == CUSPARSE_INDEX_64I);
    int version;
    assert_ok(cusparseGetVersion(handle, &version));
    assert_int_equal(version / 1000, 12);
}

#define assert_invalid(call) assert_int_equal(call, CUSPARSE_STATUS_INVALID_VALUE)

static void bad_arguments_are_refused(void **state)
{
    (void)state;
    struct stored a = store(floats(6, 4, 1, true), csr);
    struct dense x = by_columns(floats(4, 1, 2, false)), y = by_columns(floats(6, 1, 3, false));
    void *buffer = buffer_for_product(a, x, y);
    assert_invalid(multiply(FLOAT(1), a, y, FLOAT(0), y, buffer));
    assert_invalid(multiply(NULL, a, x, FLOAT(0), y, buffer));
    assert_invalid(multiply(FLOAT(1), a, x, FLOAT(0), y, NULL));
    assert_invalid(multiply(FLOAT(1), (struct stored){0}, x, FLOAT(0), y, buffer));
    x = store_dense(floats(4, 1, 2, false), CUDA_R_64F, CUSPARSE_ORDER_COL);
    assert_int_equal(multiply(FLOAT(1), a, x, FLOAT(0), y, buffer), CUSPARSE_STATUS_NOT_SUPPORTED);

    cusparseSpMatDescr_t sparse;
    cusparseDnMatDescr_t dense;
#define ARRAYS a.outer, a.inner, a.values, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, 0, CUDA_R_32F
    assert_invalid(cusparseCreateCsr(&sparse, -1, 2, 0, ARRAYS));
    assert_invalid(cusparseCreateCsr(&sparse, 2, 2, 5, ARRAYS));
    assert_invalid(cusparseCreateCsr(&sparse, INT64_C(1) << 32, 2, 2, ARRAYS));
    assert_invalid(cusparseCreateDnMat(&dense, 2, 2, 1, words, CUDA_R_32F, CUSPARSE_ORDER_COL));
    assert_invalid(
        cusparseCreateDnMat(&dense, 2, 2, 2, (char *)words + 1, CUDA_R_32F, CUSPARSE_ORDER_COL));
    assert_invalid(cusparseDnMatSetStridedBatch(y.matrix, 2, 3));
    assert_invalid(cusparseCsrSetStridedBatch(a.descriptor, 0, 0, 0));
    assert_invalid(cusparseSetStream(NULL, stream));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_index_far_outside_the_matrix_faults),
        SPARSE_TEST(every_format_and_type_multiplies),
        SPARSE_TEST(a_batch_may_share_its_sparse_matrix),
        SPARSE_TEST(a_sampled_product_keeps_to_the_pattern),
        SPARSE_TEST(a_sparse_product_says_how_many_entries_it_has),
        SPARSE_TEST(a_solve_uses_one_triangle),
        SPARSE_TEST(dense_and_sparse_convert_both_ways),
        SPARSE_TEST(a_sparse_vector_gathers_and_scatters),
        SPARSE_TEST(a_captured_product_reads_device_scalars_when_it_runs),
        SPARSE_TEST(descriptors_give_back_what_they_hold),
        SPARSE_TEST(bad_arguments_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
