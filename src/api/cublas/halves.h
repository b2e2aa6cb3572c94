/* cuBLAS's routines on 16-bit numbers, which NVIDIA's header declares for C++ only. */
#pragma once

#include <cublas_v2.h>
#include <stdint.h>

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): Int and Y are types */
#define DECLARE_HALF_GEMMS(width, Int) \
    cublasStatus_t cublasHgemm##width( \
        cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, Int m, Int n, \
        Int k, const uint16_t *alpha, const uint16_t *A, Int lda, const uint16_t *B, Int ldb, \
        const uint16_t *beta, uint16_t *C, Int ldc); \
    cublasStatus_t cublasHgemmBatched##width( \
        cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, Int m, Int n, \
        Int k, const uint16_t *alpha, const uint16_t *const Aarray[], Int lda, \
        const uint16_t *const Barray[], Int ldb, const uint16_t *beta, uint16_t *const Carray[], \
        Int ldc, Int batchCount); \
    cublasStatus_t cublasHgemmStridedBatched##width( \
        cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, Int m, Int n, \
        Int k, const uint16_t *alpha, const uint16_t *A, Int lda, long long strideA, \
        const uint16_t *B, Int ldb, long long strideB, const uint16_t *beta, uint16_t *C, Int ldc, \
        long long strideC, Int batchCount);

/* The letters give the types of the inputs, the scalars and y. H is a half, and T a bfloat16. */
#define DECLARE_MIXED_GEMVS(letters, Y, width, Int) \
    cublasStatus_t cublas##letters##gemvBatched##width( \
        cublasHandle_t handle, cublasOperation_t trans, Int m, Int n, const float *alpha, \
        const uint16_t *const Aarray[], Int lda, const uint16_t *const xarray[], Int incx, \
        const float *beta, Y *const yarray[], Int incy, Int batchCount); \
    cublasStatus_t cublas##letters##gemvStridedBatched##width( \
        cublasHandle_t handle, cublasOperation_t trans, Int m, Int n, const float *alpha, \
        const uint16_t *A, Int lda, long long strideA, const uint16_t *x, Int incx, \
        long long stridex, const float *beta, Y *y, Int incy, long long stridey, Int batchCount);
/* NOLINTEND(bugprone-macro-parentheses) */

#define DECLARE_HALVES(width, Int) DECLARE_HALF_GEMMS(width, Int) \
    DECLARE_MIXED_GEMVS(HSH, uint16_t, width, Int) DECLARE_MIXED_GEMVS(HSS, float, width, Int) \
    DECLARE_MIXED_GEMVS(TST, uint16_t, width, Int) DECLARE_MIXED_GEMVS(TSS, float, width, Int)

DECLARE_HALVES(, int)
DECLARE_HALVES(_64, int64_t)
/* clang-format on */
