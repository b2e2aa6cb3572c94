/* Routines on a matrix and vectors. */
#include "softgpu/cublas/routine.h"

/* clang-format off */
#define GEMV_SHAPE .arguments = "tmna01b2", .operations = {op}, .m = m, .n = n, ALPHA_BETA, \
    .checks_late = true
#define GEMV_A(T) MATRIX(T, a, m, n, OPERAND_FACTOR | OPERAND_IF_ALPHA)
#define GEMV_X(T) VECTOR(T, x, op == CUBLAS_OP_N ? n : m, \
                         OPERAND_FACTOR | OPERAND_IF_ALPHA | OPERAND_ANY_STEP)
#define GEMV_Y(T) VECTOR(T, y, op == CUBLAS_OP_N ? m : n, \
                         OPERAND_REQUIRED | OPERAND_WRITTEN | OPERAND_ANY_STEP)

/* NOLINTBEGIN(bugprone-macro-parentheses): T is a type */
#define GEMV(name, T) \
    cublasStatus_t cublas##name(cublasHandle_t handle, cublasOperation_t op, int m, int n, \
                                const T *alpha, const T *a, int lda, const T *x, int incx, \
                                const T *beta, T *y, int incy) \
    SUBMIT(name, T, GEMV_SHAPE, .operands = {GEMV_A(T), GEMV_X(T), GEMV_Y(T)})

#define GEMV_BATCHED(name, T) \
    cublasStatus_t cublas##name(cublasHandle_t handle, cublasOperation_t op, int m, int n, \
                                const T *alpha, const T *const a[], int lda, const T *const x[], \
                                int incx, const T *beta, T *const y[], int incy, int count) \
    SUBMIT_BATCH(name, T, count, GEMV_SHAPE, \
                 .operands = {indirect(GEMV_A(T)), indirect(GEMV_X(T)), indirect(GEMV_Y(T))})

#define GEMV_STRIDED(name, T) \
    cublasStatus_t cublas##name(cublasHandle_t handle, cublasOperation_t op, int m, int n, \
                                const T *alpha, const T *a, int lda, long long a_stride, \
                                const T *x, int incx, long long x_stride, const T *beta, T *y, \
                                int incy, long long y_stride, int count) \
    SUBMIT_BATCH(name, T, count, GEMV_SHAPE, \
                 .operands = {strided(GEMV_A(T), a_stride), strided(GEMV_X(T), x_stride), \
                              strided(GEMV_Y(T), y_stride)})

#define GER(name, T) \
    cublasStatus_t cublas##name(cublasHandle_t handle, int m, int n, const T *alpha, const T *x, \
                                int incx, const T *y, int incy, T *a, int lda) \
    SUBMIT(name, T, .arguments = "mna012", .m = m, .n = n, ALPHA, REQUIRED, \
           .operands = {VECTOR(T, x, m, 0), VECTOR(T, y, n, 0), MATRIX(T, a, m, n, OPERAND_WRITTEN)})

#define SYMV(name, T) \
    cublasStatus_t cublas##name(cublasHandle_t handle, cublasFillMode_t fill, int n, \
                                const T *alpha, const T *a, int lda, const T *x, int incx, \
                                const T *beta, T *y, int incy) \
    SUBMIT(name, T, .arguments = "una01b2", .fill = fill, .n = n, ALPHA_BETA, \
           .operands = {MATRIX(T, a, n, n, 0), VECTOR(T, x, n, 0), VECTOR(T, y, n, OPERAND_WRITTEN)})

#define SYR(name, T) \
    cublasStatus_t cublas##name(cublasHandle_t handle, cublasFillMode_t fill, int n, \
                                const T *alpha, const T *x, int incx, T *a, int lda) \
    SUBMIT(name, T, .arguments = "una01", .fill = fill, .n = n, ALPHA, REQUIRED, \
           .operands = {VECTOR(T, x, n, 0), MATRIX(T, a, n, n, OPERAND_WRITTEN)})

#define TRIANGULAR(name, T) \
    cublasStatus_t cublas##name(cublasHandle_t handle, cublasFillMode_t fill, \
                                cublasOperation_t op, cublasDiagType_t diagonal, int n, \
                                const T *a, int lda, T *x, int incx) \
    SUBMIT(name, T, .arguments = "utdn01", .fill = fill, .operations = {op}, .diagonal = diagonal, \
           .n = n, .operands = {MATRIX(T, a, n, n, 0), VECTOR(T, x, n, OPERAND_WRITTEN)})
/* NOLINTEND(bugprone-macro-parentheses) */

IN_ALL_TYPES(GEMV, gemv)
IN_ALL_TYPES(GEMV_BATCHED, gemvBatched)
IN_ALL_TYPES(GEMV_STRIDED, gemvStridedBatched)
GER(Sger, float) GER(Dger, double)
GER(Cgeru, cuComplex) GER(Zgeru, cuDoubleComplex)
GER(Cgerc, cuComplex) GER(Zgerc, cuDoubleComplex)
IN_ALL_TYPES(SYMV, symv)
IN_ALL_TYPES(SYR, syr)
IN_ALL_TYPES(TRIANGULAR, trmv)
IN_ALL_TYPES(TRIANGULAR, trsv)
    /* clang-format on */
