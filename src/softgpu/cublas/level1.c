/* Routines on vectors. */
#include "softgpu/cublas/routine.h"

/* A negative length, or for a routine on one vector an increment below 1, counts as empty. */
static int length(int n, int lone_increment)
{
    return n > 0 && lone_increment > 0 ? n : 0;
}

/* clang-format off */
#define ONE(T, flags) .n = length(n, incx), \
    .operands = {VECTOR(T, x, length(n, incx), OPERAND_ANY_STEP | (flags))}
#define TWO(T, x_flags, y_flags) .n = length(n, 1), \
    .operands = {VECTOR(T, x, length(n, 1), OPERAND_ANY_STEP | (x_flags)), \
                 VECTOR(T, y, length(n, 1), OPERAND_ANY_STEP | (y_flags))}
#define RESULT .has_result = true, .result = result

/* NOLINTBEGIN(bugprone-macro-parentheses): T and S are types */
#define SCAL_BY(name, T, S) \
    cublasStatus_t cublas##name(cublasHandle_t handle, int n, const S *alpha, T *x, int incx) \
    SUBMIT(name, S, .arguments = "na0", ALPHA, ONE(T, OPERAND_WRITTEN))
#define SCAL(name, T) SCAL_BY(name, T, T)

#define AXPY(name, T) \
    cublasStatus_t cublas##name(cublasHandle_t handle, int n, const T *alpha, const T *x, \
                                int incx, T *y, int incy) \
    SUBMIT(name, T, .arguments = "na01", ALPHA, TWO(T, 0, OPERAND_WRITTEN))

#define COPY(name, T) \
    cublasStatus_t cublas##name(cublasHandle_t handle, int n, const T *x, int incx, T *y, int incy) \
    SUBMIT(name, T, .arguments = "n01", TWO(T, 0, OPERAND_WRITTEN))

#define SWAP(name, T) \
    cublasStatus_t cublas##name(cublasHandle_t handle, int n, T *x, int incx, T *y, int incy) \
    SUBMIT(name, T, .arguments = "n01", TWO(T, OPERAND_WRITTEN, OPERAND_WRITTEN))

#define ROT(name, T, S) \
    cublasStatus_t cublas##name(cublasHandle_t handle, int n, T *x, int incx, T *y, int incy, \
                                const S *alpha, const S *beta) \
    SUBMIT(name, S, .arguments = "n01ab", ALPHA_BETA, TWO(T, OPERAND_WRITTEN, OPERAND_WRITTEN))

#define DOT(name, T) \
    cublasStatus_t cublas##name(cublasHandle_t handle, int n, const T *x, int incx, const T *y, \
                                int incy, T *result) \
    SUBMIT(name, T, .arguments = "n01", RESULT, TWO(T, 0, 0))

#define REDUCE(name, T, S) \
    cublasStatus_t cublas##name(cublasHandle_t handle, int n, const T *x, int incx, S *result) \
    SUBMIT(name, S, .arguments = "n0", RESULT, ONE(T, 0))
#define NORMS(name) \
    REDUCE(S##name, float, float) REDUCE(D##name, double, double) \
    REDUCE(Sc##name, cuComplex, float) REDUCE(Dz##name, cuDoubleComplex, double)
#define SEARCHES(name) \
    REDUCE(Is##name, float, int) REDUCE(Id##name, double, int) \
    REDUCE(Ic##name, cuComplex, int) REDUCE(Iz##name, cuDoubleComplex, int)
/* NOLINTEND(bugprone-macro-parentheses) */

IN_ALL_TYPES(SCAL, scal)
SCAL_BY(Csscal, cuComplex, float) SCAL_BY(Zdscal, cuDoubleComplex, double)
IN_ALL_TYPES(AXPY, axpy)
IN_ALL_TYPES(COPY, copy)
IN_ALL_TYPES(SWAP, swap)
ROT(Srot, float, float) ROT(Drot, double, double)
ROT(Csrot, cuComplex, float) ROT(Zdrot, cuDoubleComplex, double)
DOT(Sdot, float) DOT(Ddot, double)
DOT(Cdotu, cuComplex) DOT(Zdotu, cuDoubleComplex)
DOT(Cdotc, cuComplex) DOT(Zdotc, cuDoubleComplex)
NORMS(nrm2)
NORMS(asum)
SEARCHES(amax)
SEARCHES(amin)
    /* clang-format on */
