/* The generic API's routines, whose operands are descriptors. */
#include "api/cusparse/entry.h"
#include "implemented.h"

static struct sparse_call gather(struct sparse_call call, const void *a, const void *b,
                                 const void *c)
{
    const void *handles[SPARSE_OPERANDS] = {a, b, c};
    for (int place = 0; place < SPARSE_OPERANDS; place++) {
        const struct sparse_descriptor *descriptor =
            sparse_descriptor_of(handles[place], UINT32_MAX);
        if (descriptor)
            sparse_give(&call, place, *descriptor);
    }
    return call;
}

static struct sparse_call conversion(enum sparse_routine routine, cusparseHandle_t handle,
                                     const void *from, const void *to, int32_t algorithm)
{
    struct sparse_call call =
        gather((struct sparse_call){.handle = handle,
                                    .problem = {.routine = routine, .algorithm = algorithm}},
               from, NULL, to);
    call.problem.compute_type = call.problem.operands[SPARSE_A].type;
    return call;
}

/* It would only save time, by leaving a note in a descriptor that lasts for one call here. */
static cusparseStatus_t preprocess(struct sparse_call call, const void *buffer)
{
    size_t size;
    cusparseStatus_t status = sparse_size(call, &size);
    return !status && size && !buffer ? CUSPARSE_STATUS_INVALID_VALUE : status;
}

static cusparseStatus_t analyse(struct sparse_call call, const void *buffer)
{
    return sparse_step(call, STEP_ANALYSE, buffer, NULL);
}

/* With no buffer it only asks for the size, unless none is needed. */
static cusparseStatus_t advance_product(struct sparse_call call, enum sparse_step step,
                                        size_t *size, const void *buffer, void *result)
{
    if (!size)
        return CUSPARSE_STATUS_INVALID_VALUE;
    struct sparse_outcome outcome = {.size = buffer ? *size : 0};
    cusparseStatus_t status =
        buffer ? CUSPARSE_STATUS_SUCCESS
               : sparse_step(call, step == STEP_ANALYSE ? STEP_MEASURE : STEP_MEASURE_PRODUCT, NULL,
                             &outcome);
    if (status)
        return status;
    *size = outcome.size;
    if (!buffer && outcome.size)
        return CUSPARSE_STATUS_SUCCESS;
    status = sparse_step(call, step, buffer, &outcome);
    if (!status && step == STEP_ANALYSE)
        call.state->products = outcome.count;
    else if (!status)
        ((struct sparse_descriptor *)result)->operand.count = outcome.count;
    return status;
}

cusparseStatus_t bare_cusparseSpGEMM_getNumProducts(cusparseSpGEMMDescr_t state, int64_t *count)
{
    if (!state || !count)
        return CUSPARSE_STATUS_INVALID_VALUE;
    *count = ((const struct sparse_state *)state)->products;
    return CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t bare_cusparseDenseToSparse_analysis(cusparseHandle_t handle,
                                                     cusparseConstDnMatDescr_t from,
                                                     cusparseSpMatDescr_t to,
                                                     cusparseDenseToSparseAlg_t algorithm,
                                                     void *buffer)
{
    struct sparse_outcome outcome = {0};
    cusparseStatus_t status = sparse_step(
        conversion(SPARSE_FROM_DENSE, handle, from, to, algorithm), STEP_ANALYSE, buffer, &outcome);
    if (!status)
        ((struct sparse_descriptor *)to)->operand.count = outcome.count;
    return status;
}

/* clang-format off */
#define CALL(which, on_b_, beta_, state_) gather((struct sparse_call){ \
    .handle = handle, .alpha = alpha, .beta = (beta_), .state = (void *)(state_), \
    .problem = {.routine = (which), .operations = {on_a, on_b_}, .compute_type = type, \
                .algorithm = algorithm}}, a, b, c)

/* Each routine's leading parameters, and its call. */
#define ONE_OPERATION cusparseHandle_t handle, cusparseOperation_t on_a, const void *alpha
#define TWO_OPERATIONS \
    cusparseHandle_t handle, cusparseOperation_t on_a, cusparseOperation_t on_b, const void *alpha
#define MV ONE_OPERATION, cusparseConstSpMatDescr_t a, cusparseConstDnVecDescr_t b, const void *beta, \
    cusparseDnVecDescr_t c, cudaDataType type, cusparseSpMVAlg_t algorithm
#define MV_CALL CALL(SPARSE_MULTIPLY_VECTOR, 0, beta, NULL)
#define MM TWO_OPERATIONS, cusparseConstSpMatDescr_t a, cusparseConstDnMatDescr_t b, const void *beta, \
    cusparseDnMatDescr_t c, cudaDataType type, cusparseSpMMAlg_t algorithm
#define MM_CALL CALL(SPARSE_MULTIPLY_MATRIX, on_b, beta, NULL)
#define SDDMM TWO_OPERATIONS, cusparseConstDnMatDescr_t a, cusparseConstDnMatDescr_t b, const void *beta, \
    cusparseSpMatDescr_t c, cudaDataType type, cusparseSDDMMAlg_t algorithm
#define SDDMM_CALL CALL(SPARSE_SAMPLE, on_b, beta, NULL)
#define GEMM TWO_OPERATIONS, cusparseConstSpMatDescr_t a, cusparseConstSpMatDescr_t b, const void *beta, \
    cusparseSpMatDescr_t c, cudaDataType type, cusparseSpGEMMAlg_t algorithm, cusparseSpGEMMDescr_t state
#define GEMM_CALL CALL(SPARSE_MULTIPLY_SPARSE, on_b, beta, state)
#define SV ONE_OPERATION, cusparseConstSpMatDescr_t a, cusparseConstDnVecDescr_t b, \
    cusparseDnVecDescr_t c, cudaDataType type, cusparseSpSVAlg_t algorithm, cusparseSpSVDescr_t state
#define SV_CALL CALL(SPARSE_SOLVE_VECTOR, 0, NULL, state)
#define SM TWO_OPERATIONS, cusparseConstSpMatDescr_t a, cusparseConstDnMatDescr_t b, \
    cusparseDnMatDescr_t c, cudaDataType type, cusparseSpSMAlg_t algorithm, cusparseSpSMDescr_t state
#define SM_CALL CALL(SPARSE_SOLVE_MATRIX, on_b, NULL, state)
#define TO_DENSE cusparseHandle_t handle, cusparseConstSpMatDescr_t from, cusparseDnMatDescr_t to, \
    cusparseSparseToDenseAlg_t algorithm
#define TO_DENSE_CALL conversion(SPARSE_TO_DENSE, handle, from, to, algorithm)
#define FROM_DENSE cusparseHandle_t handle, cusparseConstDnMatDescr_t from, cusparseSpMatDescr_t to, \
    cusparseDenseToSparseAlg_t algorithm
#define FROM_DENSE_CALL conversion(SPARSE_FROM_DENSE, handle, from, to, algorithm)

cusparseStatus_t bare_cusparseSpMV_bufferSize(MV, size_t *size) { return sparse_size(MV_CALL, size); }
cusparseStatus_t bare_cusparseSpMV_preprocess(MV, void *buffer) { return preprocess(MV_CALL, buffer); }
cusparseStatus_t bare_cusparseSpMV(MV, void *buffer) { return sparse_run(MV_CALL, buffer); }

cusparseStatus_t bare_cusparseSpMM_bufferSize(MM, size_t *size) { return sparse_size(MM_CALL, size); }
cusparseStatus_t bare_cusparseSpMM_preprocess(MM, void *buffer) { return preprocess(MM_CALL, buffer); }
cusparseStatus_t bare_cusparseSpMM(MM, void *buffer) { return sparse_run(MM_CALL, buffer); }

cusparseStatus_t bare_cusparseSDDMM_bufferSize(SDDMM, size_t *size) { return sparse_size(SDDMM_CALL, size); }
cusparseStatus_t bare_cusparseSDDMM_preprocess(SDDMM, void *buffer) { return preprocess(SDDMM_CALL, buffer); }
cusparseStatus_t bare_cusparseSDDMM(SDDMM, void *buffer) { return sparse_run(SDDMM_CALL, buffer); }

cusparseStatus_t bare_cusparseSpGEMM_createDescr(cusparseSpGEMMDescr_t *state) { return sparse_state_create(state); }
cusparseStatus_t bare_cusparseSpGEMM_destroyDescr(cusparseSpGEMMDescr_t state) { return sparse_state_destroy(state); }
cusparseStatus_t bare_cusparseSpGEMM_workEstimation(GEMM, size_t *size, void *buffer)
    { return advance_product(GEMM_CALL, STEP_ANALYSE, size, buffer, c); }
cusparseStatus_t bare_cusparseSpGEMM_compute(GEMM, size_t *size, void *buffer)
    { return advance_product(GEMM_CALL, STEP_COMPUTE_PRODUCT, size, buffer, c); }
cusparseStatus_t bare_cusparseSpGEMM_copy(GEMM) { return sparse_run(GEMM_CALL, NULL); }

cusparseStatus_t bare_cusparseSpSV_createDescr(cusparseSpSVDescr_t *state) { return sparse_state_create(state); }
cusparseStatus_t bare_cusparseSpSV_destroyDescr(cusparseSpSVDescr_t state) { return sparse_state_destroy(state); }
cusparseStatus_t bare_cusparseSpSV_bufferSize(SV, size_t *size) { return sparse_size(SV_CALL, size); }
cusparseStatus_t bare_cusparseSpSV_analysis(SV, void *buffer) { return analyse(SV_CALL, buffer); }
cusparseStatus_t bare_cusparseSpSV_solve(SV) { return sparse_run(SV_CALL, NULL); }

cusparseStatus_t bare_cusparseSpSM_createDescr(cusparseSpSMDescr_t *state) { return sparse_state_create(state); }
cusparseStatus_t bare_cusparseSpSM_destroyDescr(cusparseSpSMDescr_t state) { return sparse_state_destroy(state); }
cusparseStatus_t bare_cusparseSpSM_bufferSize(SM, size_t *size) { return sparse_size(SM_CALL, size); }
cusparseStatus_t bare_cusparseSpSM_analysis(SM, void *buffer) { return analyse(SM_CALL, buffer); }
cusparseStatus_t bare_cusparseSpSM_solve(SM) { return sparse_run(SM_CALL, NULL); }

cusparseStatus_t bare_cusparseSparseToDense_bufferSize(TO_DENSE, size_t *size) { return sparse_size(TO_DENSE_CALL, size); }
cusparseStatus_t bare_cusparseSparseToDense(TO_DENSE, void *buffer) { return sparse_run(TO_DENSE_CALL, buffer); }
cusparseStatus_t bare_cusparseDenseToSparse_bufferSize(FROM_DENSE, size_t *size)
    { return sparse_size(FROM_DENSE_CALL, size); }
cusparseStatus_t bare_cusparseDenseToSparse_convert(FROM_DENSE, void *buffer)
    { return sparse_run(FROM_DENSE_CALL, buffer); }

cusparseStatus_t bare_cusparseGather(cusparseHandle_t handle, cusparseConstDnVecDescr_t from, cusparseSpVecDescr_t to)
    { return sparse_run(conversion(SPARSE_GATHER, handle, from, to, 0), NULL); }
cusparseStatus_t bare_cusparseScatter(cusparseHandle_t handle, cusparseConstSpVecDescr_t from, cusparseDnVecDescr_t to)
    { return sparse_run(conversion(SPARSE_SCATTER, handle, from, to, 0), NULL); }
/* clang-format on */
