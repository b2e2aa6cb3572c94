/* The steps of the routines that take sizes and arrays. Each size is known to fit an int. */
#include "host/worker/cusparse/work.h"

#define SIZE(place, member) (int)w->problem->operands[SPARSE_##place].member
#define ARRAY(place, array) w->arrays[SPARSE_##place][ARRAY_##array]
#define INDICES(place) ARRAY(place, OUTER), ARRAY(place, INNER)
#define ENTRIES(place) ARRAY(place, VALUES), INDICES(place)
#define DESCRIPTOR(place) w->descriptors.older[SPARSE_##place]
#define SHAPE w->handle, SIZE(C, rows), SIZE(C, columns)

#define TYPED(name, ...)                                                   \
    (w->problem->compute_type == CUDA_R_32F   ? HOST(S##name, __VA_ARGS__) \
     : w->problem->compute_type == CUDA_R_64F ? HOST(D##name, __VA_ARGS__) \
     : w->problem->compute_type == CUDA_C_32F ? HOST(C##name, __VA_ARGS__) \
                                              : HOST(Z##name, __VA_ARGS__))

#define HEAD                                                                                       \
    w->handle,                                                                                     \
        SIZE(A, order) == CUSPARSE_ORDER_ROW ? CUSPARSE_DIRECTION_ROW : CUSPARSE_DIRECTION_COLUMN, \
        w->problem->operations[0]
#define MATRIX_HEAD HEAD, w->problem->operations[1], SIZE(A, rows), SIZE(C, columns)
#define BLOCKS DESCRIPTOR(A), ENTRIES(A), SIZE(A, block_rows)
#define MATRIX(place) ARRAY(place, VALUES), SIZE(place, leading)
#define TAIL CUSPARSE_SOLVE_POLICY_NO_LEVEL, w->buffer

static cusparseStatus_t multiply_vector(struct sparse_work *w)
{
    return TYPED(bsrmv, HEAD, SIZE(A, rows), SIZE(A, columns), SIZE(A, count), w->alpha, BLOCKS,
                 ARRAY(B, VALUES), w->beta, ARRAY(C, VALUES));
}

static cusparseStatus_t multiply_matrix(struct sparse_work *w)
{
    return TYPED(bsrmm, MATRIX_HEAD, SIZE(A, columns), SIZE(A, count), w->alpha, BLOCKS, MATRIX(B),
                 w->beta, MATRIX(C));
}

static cusparseStatus_t measure_solve(struct sparse_work *w)
{
    int size = 0;
    cusparseStatus_t status =
        w->problem->routine == SPARSE_BLOCK_SOLVE_VECTOR
            ? TYPED(bsrsv2_bufferSize, HEAD, SIZE(A, rows), SIZE(A, count), BLOCKS, w->state, &size)
            : TYPED(bsrsm2_bufferSize, MATRIX_HEAD, SIZE(A, count), BLOCKS, w->state, &size);
    w->size = size < 0 ? 0 : size;
    return !status && size < 0 ? CUSPARSE_STATUS_INSUFFICIENT_RESOURCES : status;
}

static cusparseStatus_t solve_vector(struct sparse_work *w, enum sparse_step step)
{
    if (step == STEP_FIND_PIVOT)
        return HOST(Xbsrsv2_zeroPivot, w->handle, w->state, w->result);
    if (step == STEP_ANALYSE)
        return TYPED(bsrsv2_analysis, HEAD, SIZE(A, rows), SIZE(A, count), BLOCKS, w->state, TAIL);
    return TYPED(bsrsv2_solve, HEAD, SIZE(A, rows), SIZE(A, count), w->alpha, BLOCKS, w->state,
                 ARRAY(B, VALUES), ARRAY(C, VALUES), TAIL);
}

static cusparseStatus_t solve_matrix(struct sparse_work *w, enum sparse_step step)
{
    if (step == STEP_FIND_PIVOT)
        return HOST(Xbsrsm2_zeroPivot, w->handle, w->state, w->result);
    if (step == STEP_ANALYSE)
        return TYPED(bsrsm2_analysis, MATRIX_HEAD, SIZE(A, count), BLOCKS, w->state, TAIL);
    return TYPED(bsrsm2_solve, MATRIX_HEAD, SIZE(A, count), w->alpha, BLOCKS, w->state, MATRIX(B),
                 MATRIX(C), TAIL);
}

static cusparseStatus_t add(struct sparse_work *w, enum sparse_step step)
{
#define SUM                                                                             \
    SHAPE, w->alpha, DESCRIPTOR(A), SIZE(A, count), ENTRIES(A), w->beta, DESCRIPTOR(B), \
        SIZE(B, count), ENTRIES(B), DESCRIPTOR(C), ENTRIES(C)
    if (step == STEP_MEASURE)
        return TYPED(csrgeam2_bufferSizeExt, SUM, &w->size);
    if (step == STEP_RUN)
        return TYPED(csrgeam2, SUM, w->buffer);
    return HOST(Xcsrgeam2Nnz, SHAPE, DESCRIPTOR(A), SIZE(A, count), INDICES(A), DESCRIPTOR(B),
                SIZE(B, count), INDICES(B), DESCRIPTOR(C), ARRAY(C, OUTER), w->result, w->buffer);
}

static cusparseStatus_t transpose(struct sparse_work *w, enum sparse_step step)
{
#define TRANSPOSITION                                                        \
    SHAPE, SIZE(C, count), ENTRIES(A), ENTRIES(C), w->problem->compute_type, \
        w->problem->moves_values, SIZE(A, base), w->problem->algorithm
    return step == STEP_MEASURE ? HOST(Csr2cscEx2_bufferSize, TRANSPOSITION, &w->size)
                                : HOST(Csr2cscEx2, TRANSPOSITION, w->buffer);
}

static cusparseStatus_t sort(struct sparse_work *w, enum sparse_step step)
{
#define SORT(name, measurer, ...)                                                      \
    (step == STEP_MEASURE                                                              \
         ? HOST(measurer##_bufferSizeExt, SHAPE, SIZE(C, count), INDICES(C), &w->size) \
         : HOST(name, SHAPE, SIZE(C, count), __VA_ARGS__, ARRAY(C, VALUES), w->buffer))
    if (SIZE(C, format) == FORMAT_CSR)
        return SORT(Xcsrsort, Xcsrsort, DESCRIPTOR(C), INDICES(C));
    if (SIZE(C, format) == FORMAT_CSC)
        return SORT(Xcscsort, Xcscsort, DESCRIPTOR(C), INDICES(C));
    return w->problem->routine == SPARSE_SORT_BY_ROW ? SORT(XcoosortByRow, Xcoosort, INDICES(C))
                                                     : SORT(XcoosortByColumn, Xcoosort, INDICES(C));
}

cusparseStatus_t sparse_older_step(struct sparse_work *w, enum sparse_step step)
{
#define ROWS \
    w->handle, ARRAY(A, OUTER), SIZE(A, count), SIZE(A, rows), ARRAY(C, OUTER), SIZE(A, base)
    switch (w->problem->routine) {
    case SPARSE_BLOCK_SOLVE_VECTOR:
        return step == STEP_MEASURE ? measure_solve(w) : solve_vector(w, step);
    case SPARSE_BLOCK_SOLVE_MATRIX:
        return step == STEP_MEASURE ? measure_solve(w) : solve_matrix(w, step);
    case SPARSE_BLOCK_MULTIPLY_VECTOR:
        return multiply_vector(w);
    case SPARSE_BLOCK_MULTIPLY_MATRIX:
        return multiply_matrix(w);
    case SPARSE_ADD:
        return add(w, step);
    case SPARSE_TRANSPOSE:
        return transpose(w, step);
    case SPARSE_COMPRESS:
        return HOST(Xcoo2csr, ROWS);
    case SPARSE_EXPAND:
        return HOST(Xcsr2coo, ROWS);
    case SPARSE_COUNT_UP:
        return HOST(CreateIdentityPermutation, w->handle, SIZE(C, rows), ARRAY(C, VALUES));
    default:
        return sort(w, step);
    }
}
