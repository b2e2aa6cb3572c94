/* The steps of the routines that take descriptors. */
#include "host/worker/cusparse/work.h"

#define OPERAND(place) w->descriptors.operands[SPARSE_##place]
#define ONE_OPERATION w->handle, w->problem->operations[0], w->alpha, OPERAND(A), OPERAND(B)
#define TWO_OPERATIONS                                                                     \
    w->handle, w->problem->operations[0], w->problem->operations[1], w->alpha, OPERAND(A), \
        OPERAND(B)
#define RESULT OPERAND(C), w->problem->compute_type, w->problem->algorithm
#define CONVERSION w->handle, OPERAND(A), OPERAND(C), w->problem->algorithm

#define MEASURE_OR_RUN(name, ...)                                          \
    (step == STEP_MEASURE ? HOST(name##_bufferSize, __VA_ARGS__, &w->size) \
                          : HOST(name, __VA_ARGS__, w->buffer))
#define SOLVE(name, ...)                                                               \
    (step == STEP_MEASURE   ? HOST(name##_bufferSize, __VA_ARGS__, w->state, &w->size) \
     : step == STEP_ANALYSE ? HOST(name##_analysis, __VA_ARGS__, w->state, w->buffer)  \
                            : HOST(name##_solve, __VA_ARGS__, w->state))

/* The library reads each count from the guest's memory, and sizes later copies and fills by it. */
static cusparseStatus_t bound_count(struct sparse_work *w, cusparseStatus_t status, wide most)
{
    if (!status && w->count >= 0 && w->count <= most)
        return CUSPARSE_STATUS_SUCCESS;
    w->count = 0;
    return status ? status : CUSPARSE_STATUS_INVALID_VALUE;
}

static cusparseStatus_t count_entries(struct sparse_work *w, cusparseStatus_t status)
{
    int64_t rows = 0, columns = 0;
    if (!status)
        status = HOST(SpMatGetSize, OPERAND(C), &rows, &columns, &w->count);
    return bound_count(w, status, (wide)rows * columns);
}

static cusparseStatus_t count_products(struct sparse_work *w, cusparseStatus_t status)
{
    const struct sparse_operand *operands = w->problem->operands;
    if (!status)
        status = HOST(SpGEMM_getNumProducts, w->state, &w->count);
    return bound_count(w, status, (wide)operands[SPARSE_A].count * operands[SPARSE_B].count);
}

static cusparseStatus_t multiply_sparse(struct sparse_work *w, enum sparse_step step)
{
#define GEMM TWO_OPERATIONS, w->beta, RESULT, w->state
    switch (step) {
    case STEP_MEASURE:
        return HOST(SpGEMM_workEstimation, GEMM, &w->size, NULL);
    case STEP_ANALYSE:
        return count_products(w, HOST(SpGEMM_workEstimation, GEMM, &w->size, w->buffer));
    case STEP_MEASURE_PRODUCT:
        return HOST(SpGEMM_compute, GEMM, &w->size, NULL);
    case STEP_COMPUTE_PRODUCT:
        return count_entries(w, HOST(SpGEMM_compute, GEMM, &w->size, w->buffer));
    default:
        return HOST(SpGEMM_copy, GEMM);
    }
}

static cusparseStatus_t from_dense(struct sparse_work *w, enum sparse_step step)
{
    if (step == STEP_MEASURE)
        return HOST(DenseToSparse_bufferSize, CONVERSION, &w->size);
    if (step == STEP_ANALYSE)
        return count_entries(w, HOST(DenseToSparse_analysis, CONVERSION, w->buffer));
    return HOST(DenseToSparse_convert, CONVERSION, w->buffer);
}

cusparseStatus_t sparse_generic_step(struct sparse_work *w, enum sparse_step step)
{
    switch (w->problem->routine) {
    case SPARSE_SOLVE_VECTOR:
        return SOLVE(SpSV, ONE_OPERATION, RESULT);
    case SPARSE_SOLVE_MATRIX:
        return SOLVE(SpSM, TWO_OPERATIONS, RESULT);
    case SPARSE_MULTIPLY_VECTOR:
        return MEASURE_OR_RUN(SpMV, ONE_OPERATION, w->beta, RESULT);
    case SPARSE_MULTIPLY_MATRIX:
        return MEASURE_OR_RUN(SpMM, TWO_OPERATIONS, w->beta, RESULT);
    case SPARSE_MULTIPLY_SPARSE:
        return multiply_sparse(w, step);
    case SPARSE_SAMPLE:
        return MEASURE_OR_RUN(SDDMM, TWO_OPERATIONS, w->beta, RESULT);
    case SPARSE_TO_DENSE:
        return MEASURE_OR_RUN(SparseToDense, CONVERSION);
    case SPARSE_FROM_DENSE:
        return from_dense(w, step);
    case SPARSE_GATHER:
        return HOST(Gather, w->handle, OPERAND(A), OPERAND(C));
    default:
        return HOST(Scatter, w->handle, OPERAND(A), OPERAND(C));
    }
}
