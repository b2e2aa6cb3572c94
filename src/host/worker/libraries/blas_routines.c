#include "host/worker/libraries/blas_routines.h"

/* An operand with its increment or leading dimension, and then with its stride too. */
#define OPERAND(i) (void *)r->operands[i], r->steps[i]
#define STRIDED(i) OPERAND(i), (long long)r->strides[i]
#define RESULT (void *)r->result
#define OP(i) r->operations[i]
#define TRIANGLE r->fill, OP(0), r->diagonal

/* For each family: whether it has a result, and its arguments after the handle. */
/* clang-format off */
#define SCAL false, r->n, alpha, OPERAND(0)
#define AXPY false, r->n, alpha, OPERAND(0), OPERAND(1)
#define COPY false, r->n, OPERAND(0), OPERAND(1)
#define SWAP COPY
#define ROT false, r->n, OPERAND(0), OPERAND(1), alpha, beta
#define DOT true, r->n, OPERAND(0), OPERAND(1), RESULT
#define REDUCE true, r->n, OPERAND(0), RESULT
#define GEMV false, OP(0), r->m, r->n, alpha, OPERAND(0), OPERAND(1), beta, OPERAND(2)
#define GEMV_BATCHED GEMV, r->batch_count
#define GEMV_STRIDED false, OP(0), r->m, r->n, alpha, STRIDED(0), STRIDED(1), beta, STRIDED(2), r->batch_count
#define GER false, r->m, r->n, alpha, OPERAND(0), OPERAND(1), OPERAND(2)
#define SYMV false, r->fill, r->n, alpha, OPERAND(0), OPERAND(1), beta, OPERAND(2)
#define SYR false, r->fill, r->n, alpha, OPERAND(0), OPERAND(1)
#define TRMV false, TRIANGLE, r->n, OPERAND(0), OPERAND(1)
#define GEMM_START false, OP(0), OP(1), r->m, r->n, r->k, alpha
#define GEMM GEMM_START, OPERAND(0), OPERAND(1), beta, OPERAND(2)
#define GEMM_BATCHED GEMM, r->batch_count
#define GEMM_STRIDED GEMM_START, STRIDED(0), STRIDED(1), beta, STRIDED(2), r->batch_count
#define SYMM false, r->side, r->fill, r->m, r->n, alpha, OPERAND(0), OPERAND(1), beta, OPERAND(2)
#define SYRK false, r->fill, OP(0), r->n, r->k, alpha, OPERAND(0), beta, OPERAND(1)
#define SYR2K false, r->fill, OP(0), r->n, r->k, alpha, OPERAND(0), OPERAND(1), beta, OPERAND(2)
#define TRSM false, r->side, TRIANGLE, r->m, r->n, alpha, OPERAND(0), OPERAND(1)
#define TRSM_BATCHED TRSM, r->batch_count
#define TRMM TRSM, OPERAND(2)
#define GEAM false, OP(0), OP(1), r->m, r->n, alpha, OPERAND(0), beta, OPERAND(1), OPERAND(2)
#define DGMM false, r->side, r->m, r->n, OPERAND(0), OPERAND(1), OPERAND(2)
/* clang-format on */

#define HAS_RESULT(has_result, ...) has_result
#define ARGUMENTS(has_result, ...) __VA_ARGS__
#define PART(part, ...) part(__VA_ARGS__)

#define CALLER(_, number, name, family, ...)                                                       \
    static cublasStatus_t call_##name(cublasHandle_t handle, const struct blas_routine_request *r, \
                                      const void *alpha, const void *beta)                         \
    {                                                                                              \
        (void)alpha, (void)beta;                                                                   \
        return backend.name(handle, PART(ARGUMENTS, family));                                      \
    }
BLAS_ROUTINES(CALLER, )

#define ROW(_, number, name, family, element, scalar) \
    [number] = {#name, sizeof(scalar), PART(HAS_RESULT, family), call_##name},
static const struct blas_routine routines[] = {BLAS_ROUTINES(ROW, )};

const struct blas_routine *blas_routine_find(uint32_t number)
{
    return number < COUNT_OF(routines) && routines[number].call ? &routines[number] : NULL;
}
