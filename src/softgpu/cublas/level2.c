/* Routines on a matrix and vectors. The matrix may be stored whole, as a band, or packed. */
#include "softgpu/cublas/routine.h"

/* clang-format off */
#define GEMV_SHAPE(type) .name = IN_PRECISION(type, "gemv"), .arguments = "tmna01b2", \
    .operations = {op}, SIZE(m), SIZE(n), ALPHA_BETA, .checks_late = true
#define GEMV_A(type) matrix_operand(type, a, m, n, lda, OPERAND_FACTOR | OPERAND_IF_ALPHA)
#define GEMV_X(type) vector_operand(type, x, op == CUBLAS_OP_N ? n : m, incx, \
                                    OPERAND_FACTOR | OPERAND_IF_ALPHA | OPERAND_ANY_STEP)
#define GEMV_Y(type) vector_operand(type, y, op == CUBLAS_OP_N ? m : n, incy, \
                                    OPERAND_REQUIRED | OPERAND_WRITTEN | OPERAND_ANY_STEP)

#define SQUARE(routine_name, letters) .name = (routine_name), .arguments = (letters), .fill = fill, SIZE(n)
#define BAND(T) band_operand(TYPE_OF(T), a, k, 0, n, lda)
#define PACKED(T, flags) packed_operand(TYPE_OF(T), a, n, flags)
#define IN(T, x) VECTOR(T, x, n, 0)
#define OUT(T, x) VECTOR(T, x, n, OPERAND_WRITTEN)

#define SYMMETRIC_PARAMETERS cublasHandle_t handle, cublasFillMode_t fill
#define TRIANGULAR_PARAMETERS SYMMETRIC_PARAMETERS, cublasOperation_t op, cublasDiagType_t diagonal
#define TRIANGLE .operations = {op}, .diagonal = diagonal

/* NOLINTBEGIN(bugprone-macro-parentheses): Int, T, S and Y are types */
#define GEMV(function, _, Int, T) \
    cublasStatus_t function(cublasHandle_t handle, cublasOperation_t op, Int m, Int n, \
                            const T *alpha, const T *a, Int lda, const T *x, Int incx, \
                            const T *beta, T *y, Int incy) \
    SUBMIT(GEMV_SHAPE(TYPE_OF(T)), \
           .operands = {GEMV_A(TYPE_OF(T)), GEMV_X(TYPE_OF(T)), GEMV_Y(TYPE_OF(T))})

#define GEMV_BATCHED_OF(function, _, Int, S, T, type, Y, y_type) \
    cublasStatus_t function(cublasHandle_t handle, cublasOperation_t op, Int m, Int n, \
                            const S *alpha, const T *const a[], Int lda, const T *const x[], \
                            Int incx, const S *beta, Y *const y[], Int incy, Int count) \
    SUBMIT_BATCH(count, GEMV_SHAPE(type), \
                 .operands = {indirect(GEMV_A(type)), indirect(GEMV_X(type)), \
                              indirect(GEMV_Y(y_type))})

#define GEMV_STRIDED_OF(function, _, Int, S, T, type, Y, y_type) \
    cublasStatus_t function(cublasHandle_t handle, cublasOperation_t op, Int m, Int n, \
                            const S *alpha, const T *a, Int lda, long long a_stride, const T *x, \
                            Int incx, long long x_stride, const S *beta, Y *y, Int incy, \
                            long long y_stride, Int count) \
    SUBMIT_BATCH(count, GEMV_SHAPE(type), \
                 .operands = {strided(GEMV_A(type), a_stride), strided(GEMV_X(type), x_stride), \
                              strided(GEMV_Y(y_type), y_stride)})

#define GEMV_BATCHES_OF(letters, ...) \
    BOTH_WIDTHS(GEMV_BATCHED_OF, letters##gemvBatched, __VA_ARGS__) \
    BOTH_WIDTHS(GEMV_STRIDED_OF, letters##gemvStridedBatched, __VA_ARGS__)
#define GEMV_BATCHES(letter, T) GEMV_BATCHES_OF(letter, T, T, TYPE_OF(T), T, TYPE_OF(T))

#define GBMV(function, routine_name, Int, T) \
    cublasStatus_t function(cublasHandle_t handle, cublasOperation_t op, Int m, Int n, Int below, \
                            Int above, const T *alpha, const T *a, Int lda, const T *x, Int incx, \
                            const T *beta, T *y, Int incy) \
    SUBMIT(.name = routine_name, .arguments = "tmnlha01b2", .operations = {op}, SIZE(m), SIZE(n), \
           SIZE(below), SIZE(above), ALPHA_BETA, REQUIRED, \
           .operands = {band_operand(TYPE_OF(T), a, below, above, n, lda), \
                        VECTOR(T, x, op == CUBLAS_OP_N ? n : m, 0), \
                        VECTOR(T, y, !m || !n ? 0 : op == CUBLAS_OP_N ? m : n, OPERAND_WRITTEN)})

#define SYMV(function, name, Int, T) \
    cublasStatus_t function(SYMMETRIC_PARAMETERS, Int n, const T *alpha, const T *a, Int lda, \
                            const T *x, Int incx, const T *beta, T *y, Int incy) \
    SUBMIT(SQUARE(name, "una01b2"), ALPHA_BETA, \
           .operands = {MATRIX(T, a, n, n, 0), IN(T, x), OUT(T, y)})

#define SBMV(function, name, Int, T) \
    cublasStatus_t function(SYMMETRIC_PARAMETERS, Int n, Int k, const T *alpha, const T *a, \
                            Int lda, const T *x, Int incx, const T *beta, T *y, Int incy) \
    SUBMIT(SQUARE(name, "unla01b2"), .below = saturated(k), ALPHA_BETA, REQUIRED, \
           .operands = {BAND(T), IN(T, x), OUT(T, y)})

#define SPMV(function, name, Int, T) \
    cublasStatus_t function(SYMMETRIC_PARAMETERS, Int n, const T *alpha, const T *a, const T *x, \
                            Int incx, const T *beta, T *y, Int incy) \
    SUBMIT(SQUARE(name, "una01b2"), ALPHA_BETA, REQUIRED, \
           .operands = {PACKED(T, 0), IN(T, x), OUT(T, y)})

#define GER(function, routine_name, Int, T) \
    cublasStatus_t function(cublasHandle_t handle, Int m, Int n, const T *alpha, const T *x, \
                            Int incx, const T *y, Int incy, T *a, Int lda) \
    SUBMIT(.name = routine_name, .arguments = "mna012", SIZE(m), SIZE(n), ALPHA, REQUIRED, \
           .operands = {VECTOR(T, x, m, 0), IN(T, y), MATRIX(T, a, m, n, OPERAND_WRITTEN)})

#define SYR_BY(function, name, Int, T, S) \
    cublasStatus_t function(SYMMETRIC_PARAMETERS, Int n, const S *alpha, const T *x, Int incx, \
                            T *a, Int lda) \
    SUBMIT(SQUARE(name, "una01"), ALPHA, REQUIRED, \
           .operands = {IN(T, x), MATRIX(T, a, n, n, OPERAND_WRITTEN)})
#define SYR(function, name, Int, T) SYR_BY(function, name, Int, T, T)
#define HER(function, name, Int, T) SYR_BY(function, name, Int, T, REAL(T))

#define SPR(function, name, Int, T) \
    cublasStatus_t function(SYMMETRIC_PARAMETERS, Int n, const REAL(T) *alpha, const T *x, \
                            Int incx, T *a) \
    SUBMIT(SQUARE(name, "una01"), ALPHA, REQUIRED, .operands = {IN(T, x), PACKED(T, OPERAND_WRITTEN)})

#define SYR2(function, name, Int, T) \
    cublasStatus_t function(SYMMETRIC_PARAMETERS, Int n, const T *alpha, const T *x, Int incx, \
                            const T *y, Int incy, T *a, Int lda) \
    SUBMIT(SQUARE(name, "una012"), ALPHA, REQUIRED, \
           .operands = {IN(T, x), IN(T, y), MATRIX(T, a, n, n, OPERAND_WRITTEN)})

#define SPR2(function, name, Int, T) \
    cublasStatus_t function(SYMMETRIC_PARAMETERS, Int n, const T *alpha, const T *x, Int incx, \
                            const T *y, Int incy, T *a) \
    SUBMIT(SQUARE(name, "una012"), ALPHA, REQUIRED, \
           .operands = {IN(T, x), IN(T, y), PACKED(T, OPERAND_WRITTEN)})

#define TRMV(function, name, Int, T) \
    cublasStatus_t function(TRIANGULAR_PARAMETERS, Int n, const T *a, Int lda, T *x, Int incx) \
    SUBMIT(SQUARE(name, "utdn01"), TRIANGLE, .operands = {MATRIX(T, a, n, n, 0), OUT(T, x)})

#define TBMV(function, name, Int, T) \
    cublasStatus_t function(TRIANGULAR_PARAMETERS, Int n, Int k, const T *a, Int lda, T *x, \
                            Int incx) \
    SUBMIT(SQUARE(name, "utdnl01"), TRIANGLE, .below = saturated(k), \
           .operands = {BAND(T), OUT(T, x)})

#define TPMV(function, name, Int, T) \
    cublasStatus_t function(TRIANGULAR_PARAMETERS, Int n, const T *a, T *x, Int incx) \
    SUBMIT(SQUARE(name, "utdn01"), TRIANGLE, .operands = {PACKED(T, 0), OUT(T, x)})
/* NOLINTEND(bugprone-macro-parentheses) */

ALL_TYPES(GEMV, gemv)
GEMV_BATCHES(S, float)
GEMV_BATCHES(D, double)
GEMV_BATCHES(C, cuComplex)
GEMV_BATCHES(Z, cuDoubleComplex)
GEMV_BATCHES_OF(HSH, float, uint16_t, CUDA_R_16F, uint16_t, CUDA_R_16F)
GEMV_BATCHES_OF(HSS, float, uint16_t, CUDA_R_16F, float, CUDA_R_32F)
GEMV_BATCHES_OF(TST, float, uint16_t, CUDA_R_16BF, uint16_t, CUDA_R_16BF)
GEMV_BATCHES_OF(TSS, float, uint16_t, CUDA_R_16BF, float, CUDA_R_32F)
ALL_TYPES(GBMV, gbmv)

ALL_TYPES(SYMV, symv) COMPLEX_TYPES(SYMV, hemv)
REAL_TYPES(SBMV, sbmv) COMPLEX_TYPES(SBMV, hbmv)
REAL_TYPES(SPMV, spmv) COMPLEX_TYPES(SPMV, hpmv)

REAL_TYPES(GER, ger) COMPLEX_TYPES(GER, geru) COMPLEX_TYPES(GER, gerc)
ALL_TYPES(SYR, syr) COMPLEX_TYPES(HER, her)
REAL_TYPES(SPR, spr) COMPLEX_TYPES(SPR, hpr)
ALL_TYPES(SYR2, syr2) COMPLEX_TYPES(SYR2, her2)
REAL_TYPES(SPR2, spr2) COMPLEX_TYPES(SPR2, hpr2)

ALL_TYPES(TRMV, trmv) ALL_TYPES(TRMV, trsv)
ALL_TYPES(TBMV, tbmv) ALL_TYPES(TBMV, tbsv)
ALL_TYPES(TPMV, tpmv) ALL_TYPES(TPMV, tpsv)
    /* clang-format on */
