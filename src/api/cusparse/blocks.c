/* The older products and solves with a BSR matrix. */
#include "api/cusparse/entry.h"
#include "implemented.h"

/* What any of them may be given. A vector counts as a matrix of one column. */
struct arguments {
    cusparseHandle_t handle;
    enum sparse_routine routine;
    cudaDataType type;
    cusparseDirection_t direction;
    cusparseOperation_t on_a, on_b;
    int rows, columns, count, block, n;
    cusparseMatDescr_t descriptor;
    const int *offsets, *indices;
    const void *values, *alpha, *beta, *b, *c;
    int ldb, ldc;
    bool has_leading; /* an analysis is told none */
    void *state;
    /* It is checked and dropped: levels would have the library read more numbers back. */
    cusparseSolvePolicy_t policy;
};

static void give_blocks(struct sparse_call *call, const struct arguments *given)
{
    struct sparse_descriptor a = sparse_older_entries(
        FORMAT_BSR, given->rows, given->columns, given->count, given->offsets, given->indices,
        given->values, sparse_base_of(call, given->descriptor), given->type);
    a.operand.block_rows = a.operand.block_columns = given->block;
    a.operand.order = given->direction ? CUSPARSE_ORDER_COL : CUSPARSE_ORDER_ROW;
    if (given->descriptor) {
        a.operand.fill = given->descriptor->fill;
        a.operand.diagonal = given->descriptor->diagonal;
    }
    if (((unsigned)given->direction | (unsigned)given->policy) > 1)
        call->refusal = CUSPARSE_STATUS_INVALID_VALUE;
    sparse_give(call, SPARSE_A, a);
}

static struct sparse_descriptor dense(const struct arguments *given, int64_t rows, int64_t columns,
                                      int leading, const void *values, cusparseOrder_t order)
{
    if (sparse_traits(given->routine)->formats[SPARSE_C] == AS_VECTOR)
        return sparse_vector(rows, values, given->type);
    struct sparse_descriptor made =
        sparse_matrix(rows, columns, leading, values, given->type, order);
    if (!given->has_leading)
        made.operand.leading = sparse_line_length(&made.operand);
    return made;
}

static struct sparse_call gather(const struct arguments *given)
{
    struct sparse_call call = {.handle = given->handle,
                               .alpha = given->alpha,
                               .beta = given->beta,
                               .state = given->state,
                               .problem = {.routine = given->routine,
                                           .operations = {given->on_a, given->on_b},
                                           .compute_type = given->type}};
    give_blocks(&call, given);
    int64_t m = (int64_t)given->rows * given->block, k = (int64_t)given->columns * given->block;
    sparse_give(&call, SPARSE_B,
                dense(given, given->on_b ? given->n : k, given->on_b ? k : given->n, given->ldb,
                      given->b, CUSPARSE_ORDER_COL));
    /* A solve transposes its result too. */
    bool is_transposed = given->on_b && sparse_is_block_solve(given->routine);
    sparse_give(&call, SPARSE_C,
                dense(given, m, given->n, given->ldc, given->c,
                      is_transposed ? CUSPARSE_ORDER_ROW : CUSPARSE_ORDER_COL));
    return call;
}

static cusparseStatus_t measure(struct sparse_call call, int *size)
{
    size_t found;
    cusparseStatus_t status = size ? sparse_size(call, &found) : CUSPARSE_STATUS_INVALID_VALUE;
    if (!status)
        *size = (int)found;
    return status;
}

static cusparseStatus_t find_pivot(cusparseHandle_t handle, struct sparse_state *state, int *place)
{
    if (!state || state->progress.reached < STEP_ANALYSE)
        return CUSPARSE_STATUS_INVALID_VALUE;
    struct sparse_call call = {
        .handle = handle, .problem = state->progress.problem, .state = state};
    return sparse_count(call, STEP_FIND_PIVOT, NULL, place);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types
/* clang-format off */
#define HEAD cusparseHandle_t handle, cusparseDirection_t direction, cusparseOperation_t on_a
#define BLOCKS(T) cusparseMatDescr_t descriptor, T *values, const int *offsets, const int *indices, int block
#define CALL(which, T, ...) gather(&(struct arguments){ \
    .handle = handle, .routine = (which), .type = SPARSE_TYPE_OF(T), .direction = direction, \
    .on_a = on_a, .rows = rows, .count = count, .block = block, .descriptor = descriptor, \
    .offsets = offsets, .indices = indices, .values = values, __VA_ARGS__})
#define VECTORS .alpha = alpha, .b = b, .c = c
#define MATRICES VECTORS, .ldb = ldb, .ldc = ldc, .has_leading = true

#define MV(T) (HEAD, int rows, int columns, int count, const T *alpha, BLOCKS(const T), const T *b, \
               const T *beta, T *c) \
    { return sparse_run(CALL(SPARSE_BLOCK_MULTIPLY_VECTOR, T, .columns = columns, .beta = beta, VECTORS), NULL); }
#define MM(T) (HEAD, cusparseOperation_t on_b, int rows, int n, int columns, int count, const T *alpha, \
               BLOCKS(const T), const T *b, int ldb, const T *beta, T *c, int ldc) \
    { return sparse_run(CALL(SPARSE_BLOCK_MULTIPLY_MATRIX, T, .on_b = on_b, .columns = columns, .n = n, \
                             .beta = beta, MATRICES), NULL); }

#define SV HEAD, int rows, int count
#define SV_CALL(T, ...) CALL(SPARSE_BLOCK_SOLVE_VECTOR, T, .columns = rows, .state = state, __VA_ARGS__)
#define SM HEAD, cusparseOperation_t on_b, int rows, int n, int count
#define SM_CALL(T, ...) \
    CALL(SPARSE_BLOCK_SOLVE_MATRIX, T, .on_b = on_b, .columns = rows, .n = n, .state = state, __VA_ARGS__)
#define TAIL cusparseSolvePolicy_t policy, void *buffer

#define SV_SIZE(T) (SV, BLOCKS(T), bsrsv2Info_t state, int *size) { return measure(SV_CALL(T, ), size); }
#define SM_SIZE(T) (SM, BLOCKS(T), bsrsm2Info_t state, int *size) { return measure(SM_CALL(T, ), size); }
#define SV_ANALYSIS(T) (SV, BLOCKS(const T), bsrsv2Info_t state, TAIL) \
    { return sparse_step(SV_CALL(T, .policy = policy), STEP_ANALYSE, buffer, NULL); }
#define SM_ANALYSIS(T) (SM, BLOCKS(const T), bsrsm2Info_t state, TAIL) \
    { return sparse_step(SM_CALL(T, .policy = policy), STEP_ANALYSE, buffer, NULL); }
#define SV_SOLVE(T) (SV, const T *alpha, BLOCKS(const T), bsrsv2Info_t state, const T *b, T *c, TAIL) \
    { return sparse_run(SV_CALL(T, .policy = policy, VECTORS), buffer); }
#define SM_SOLVE(T) (SM, const T *alpha, BLOCKS(const T), bsrsm2Info_t state, const T *b, int ldb, T *c, \
                     int ldc, TAIL) \
    { return sparse_run(SM_CALL(T, .policy = policy, MATRICES), buffer); }

cusparseStatus_t bare_cusparseCreateBsrsv2Info(bsrsv2Info_t *state) { return sparse_state_create(state); }
cusparseStatus_t bare_cusparseCreateBsrsm2Info(bsrsm2Info_t *state) { return sparse_state_create(state); }
cusparseStatus_t bare_cusparseDestroyBsrsv2Info(bsrsv2Info_t state) { return sparse_state_destroy(state); }
cusparseStatus_t bare_cusparseDestroyBsrsm2Info(bsrsm2Info_t state) { return sparse_state_destroy(state); }
cusparseStatus_t bare_cusparseXbsrsv2_zeroPivot(cusparseHandle_t handle, bsrsv2Info_t state, int *place)
    { return find_pivot(handle, (void *)state, place); }
cusparseStatus_t bare_cusparseXbsrsm2_zeroPivot(cusparseHandle_t handle, bsrsm2Info_t state, int *place)
    { return find_pivot(handle, (void *)state, place); }

cusparseStatus_t bare_cusparseSbsrmv MV(float)
cusparseStatus_t bare_cusparseDbsrmv MV(double)
cusparseStatus_t bare_cusparseCbsrmv MV(cuComplex)
cusparseStatus_t bare_cusparseZbsrmv MV(cuDoubleComplex)
cusparseStatus_t bare_cusparseSbsrmm MM(float)
cusparseStatus_t bare_cusparseDbsrmm MM(double)
cusparseStatus_t bare_cusparseCbsrmm MM(cuComplex)
cusparseStatus_t bare_cusparseZbsrmm MM(cuDoubleComplex)
cusparseStatus_t bare_cusparseSbsrsv2_bufferSize SV_SIZE(float)
cusparseStatus_t bare_cusparseDbsrsv2_bufferSize SV_SIZE(double)
cusparseStatus_t bare_cusparseCbsrsv2_bufferSize SV_SIZE(cuComplex)
cusparseStatus_t bare_cusparseZbsrsv2_bufferSize SV_SIZE(cuDoubleComplex)
cusparseStatus_t bare_cusparseSbsrsv2_analysis SV_ANALYSIS(float)
cusparseStatus_t bare_cusparseDbsrsv2_analysis SV_ANALYSIS(double)
cusparseStatus_t bare_cusparseCbsrsv2_analysis SV_ANALYSIS(cuComplex)
cusparseStatus_t bare_cusparseZbsrsv2_analysis SV_ANALYSIS(cuDoubleComplex)
cusparseStatus_t bare_cusparseSbsrsv2_solve SV_SOLVE(float)
cusparseStatus_t bare_cusparseDbsrsv2_solve SV_SOLVE(double)
cusparseStatus_t bare_cusparseCbsrsv2_solve SV_SOLVE(cuComplex)
cusparseStatus_t bare_cusparseZbsrsv2_solve SV_SOLVE(cuDoubleComplex)
cusparseStatus_t bare_cusparseSbsrsm2_bufferSize SM_SIZE(float)
cusparseStatus_t bare_cusparseDbsrsm2_bufferSize SM_SIZE(double)
cusparseStatus_t bare_cusparseCbsrsm2_bufferSize SM_SIZE(cuComplex)
cusparseStatus_t bare_cusparseZbsrsm2_bufferSize SM_SIZE(cuDoubleComplex)
cusparseStatus_t bare_cusparseSbsrsm2_analysis SM_ANALYSIS(float)
cusparseStatus_t bare_cusparseDbsrsm2_analysis SM_ANALYSIS(double)
cusparseStatus_t bare_cusparseCbsrsm2_analysis SM_ANALYSIS(cuComplex)
cusparseStatus_t bare_cusparseZbsrsm2_analysis SM_ANALYSIS(cuDoubleComplex)
cusparseStatus_t bare_cusparseSbsrsm2_solve SM_SOLVE(float)
cusparseStatus_t bare_cusparseDbsrsm2_solve SM_SOLVE(double)
cusparseStatus_t bare_cusparseCbsrsm2_solve SM_SOLVE(cuComplex)
cusparseStatus_t bare_cusparseZbsrsm2_solve SM_SOLVE(cuDoubleComplex)
    /* clang-format on */
    // NOLINTEND(bugprone-macro-parentheses)
