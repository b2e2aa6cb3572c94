#include "lt_problem.h"

const struct types floats = {
    CUBLAS_COMPUTE_32F, CUDA_R_32F, {CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F}};
const struct types halves = {
    CUBLAS_COMPUTE_32F, CUDA_R_32F, {CUDA_R_16F, CUDA_R_16F, CUDA_R_16F, CUDA_R_16F}};
const struct types bytes_to_bytes = {
    CUBLAS_COMPUTE_32I, CUDA_R_32F, {CUDA_R_8I, CUDA_R_8I, CUDA_R_8I, CUDA_R_8I}};

int open_lt(void **state)
{
    set_up(state);
    assert_ok(cublasLtCreate((cublasLtHandle_t *)state));
    return 0;
}

int close_lt(void **state)
{
    assert_ok(cublasLtDestroy(*state));
    return tear_down(state);
}

static bool is_transposed(const struct shape *shape, enum operand operand)
{
    return operand <= B && shape->transposed[operand];
}

static void create_operand(struct problem *problem, enum operand operand, int rows, int columns)
{
    const struct shape *shape = &problem->shape;
    const int sizes[] = {rows, columns};
    bool turned = is_transposed(shape, operand),
         stored_turned = turned != shape->in_row_order[operand];
    struct matrix *matrix = &problem->matrices[operand];
    *matrix = matrix_create(problem->types.operands[operand], sizes[stored_turned],
                            sizes[!stored_turned], shape->batch, operand + 1);
    problem->operands[operand] = matrix->device;
    cublasLtMatrixLayout_t *layout = &problem->layouts[operand];
    assert_ok(cublasLtMatrixLayoutCreate(layout, matrix->type, sizes[turned], sizes[!turned],
                                         matrix->leading));
    SET_LAYOUT(*layout, ORDER, int32_t,
               shape->in_row_order[operand] ? CUBLASLT_ORDER_ROW : CUBLASLT_ORDER_COL);
    SET_LAYOUT(*layout, BATCH_COUNT, int32_t, shape->batch);
    SET_LAYOUT(*layout, STRIDED_BATCH_OFFSET, int64_t, (int64_t)matrix->stride);
}

void problem_create(struct problem *problem, cublasLtHandle_t handle, struct types types,
                    struct shape shape)
{
    *problem = (struct problem){handle, types, shape, .workspace_size = MEBIBYTE};
    create_operand(problem, A, shape.m, shape.k);
    create_operand(problem, B, shape.k, shape.n);
    create_operand(problem, C, shape.m, shape.n);
    create_operand(problem, D, shape.m, shape.n);
    assert_ok(cublasLtMatmulDescCreate(&problem->operation, types.compute, types.scale));
    SET(problem, TRANSA, int32_t, shape.transposed[A]);
    SET(problem, TRANSB, int32_t, shape.transposed[B]);
    problem->workspace = device_alloc(problem->workspace_size);
    assert_ok(cublasLtMatmulPreferenceCreate(&problem->preference));
    assert_ok(cublasLtMatmulPreferenceSetAttribute(problem->preference,
                                                   CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                                   &problem->workspace_size, sizeof(uint64_t)));
    problem_set_scalars(problem, 2, -1);
}

void problem_free(struct problem *problem)
{
    for (int i = 0; i < OPERANDS; i++) {
        matrix_free(&problem->matrices[i]);
        assert_ok(cublasLtMatrixLayoutDestroy(problem->layouts[i]));
    }
    assert_ok(cublasLtMatmulDescDestroy(problem->operation));
    assert_ok(cublasLtMatmulPreferenceDestroy(problem->preference));
    device_free(problem->workspace);
}

void problem_set_scalars(struct problem *problem, double alpha, double beta)
{
    encode_number(problem->types.scale, alpha, problem->room[0]);
    encode_number(problem->types.scale, beta, problem->room[1]);
    problem->alpha = problem->room[0];
    problem->beta = problem->room[1];
}

double *problem_at(const struct problem *problem, enum operand operand, int index, int row,
                   int column)
{
    const struct matrix *matrix = &problem->matrices[operand];
    return is_transposed(&problem->shape, operand) != problem->shape.in_row_order[operand]
               ? matrix_at(matrix, index, column, row)
               : matrix_at(matrix, index, row, column);
}

double problem_sum(const struct problem *problem, int index, int row, int column)
{
    double sum = 0;
    for (int k = 0; k < problem->shape.k; k++)
        sum += *problem_at(problem, A, index, row, k) * *problem_at(problem, B, index, k, column);
    return sum;
}

void problem_expect(const struct problem *problem, double alpha, double beta)
{
    FOR_EACH (problem, index, row, column)
        *problem_at(problem, D, index, row, column) =
            alpha * problem_sum(problem, index, row, column) +
            beta * *problem_at(problem, C, index, row, column);
}

cublasStatus_t problem_multiply(const struct problem *problem,
                                const cublasLtMatmulAlgo_t *algorithm)
{
    void *const *operands = problem->operands;
    const cublasLtMatrixLayout_t *layouts = problem->layouts;
    return cublasLtMatmul(problem->handle, problem->operation, problem->alpha, operands[A],
                          layouts[A], operands[B], layouts[B], problem->beta, operands[C],
                          layouts[C], operands[D], layouts[D], algorithm, problem->workspace,
                          problem->workspace_size, stream);
}

cublasStatus_t problem_suggest(const struct problem *problem, cublasLtMatmulHeuristicResult_t *best)
{
    const cublasLtMatrixLayout_t *layouts = problem->layouts;
    int count = -1;
    cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
        problem->handle, problem->operation, layouts[A], layouts[B], layouts[C], layouts[D],
        problem->preference, 1, best, &count);
    if (!status) {
        assert_int_equal(count, 1);
        assert_ok(best->state);
    }
    return status;
}

void problem_compare(const struct problem *problem, double tolerance)
{
    assert_ok(cudaStreamSynchronize(stream));
    assert_matrix_on_device(&problem->matrices[D], tolerance);
}

void problem_check(const struct problem *problem, double tolerance)
{
    cublasLtMatmulHeuristicResult_t best;
    assert_ok(problem_suggest(problem, &best));
    assert_ok(problem_multiply(problem, &best.algo));
    problem_compare(problem, tolerance);
}
