/* The GEMMs whose names give their types, as cases of the general ones. */
#include "softgpu/cublas/blas.h"

/* Only the single ones look for their scalars, wherever those are. */
static bool lacks_scalars(cublasHandle_t handle, int m, int n, const void *alpha, const void *beta)
{
    return handle && m && n && !(alpha && beta);
}

/* clang-format off */
#define SHAPE \
    cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k

/* NOLINTBEGIN(bugprone-macro-parentheses): T is a type */
#define GEMMS(single, T, type, compute) \
    cublasStatus_t single(SHAPE, const T *alpha, const T *a, int lda, const T *b, int ldb, \
                          const T *beta, T *c, int ldc) \
    { \
        if (lacks_scalars(handle, m, n, alpha, beta)) \
            return CUBLAS_STATUS_INVALID_VALUE; \
        return cublasGemmEx(handle, op_a, op_b, m, n, k, alpha, a, type, lda, b, type, ldb, beta, \
                            c, type, ldc, compute, CUBLAS_GEMM_DEFAULT); \
    } \
    cublasStatus_t single##StridedBatched(SHAPE, const T *alpha, const T *a, int lda, \
                                          long long a_stride, const T *b, int ldb, \
                                          long long b_stride, const T *beta, T *c, int ldc, \
                                          long long c_stride, int count) \
    { \
        return cublasGemmStridedBatchedEx(handle, op_a, op_b, m, n, k, alpha, a, type, lda, \
                                          a_stride, b, type, ldb, b_stride, beta, c, type, ldc, \
                                          c_stride, count, compute, CUBLAS_GEMM_DEFAULT); \
    } \
    cublasStatus_t single##Batched(SHAPE, const T *alpha, const T *const a[], int lda, \
                                   const T *const b[], int ldb, const T *beta, T *const c[], \
                                   int ldc, int count) \
    { \
        return cublasGemmBatchedEx(handle, op_a, op_b, m, n, k, alpha, (const void *const *)a, \
                                   type, lda, (const void *const *)b, type, ldb, beta, \
                                   (void *const *)c, type, ldc, count, compute, \
                                   CUBLAS_GEMM_DEFAULT); \
    }

/* Only the scalars and the sums are in single precision. */
#define MIXED(name, T, is_complex) \
    cublasStatus_t name(SHAPE, const T *alpha, const void *a, cudaDataType a_type, int lda, \
                        const void *b, cudaDataType b_type, int ldb, const T *beta, void *c, \
                        cudaDataType c_type, int ldc) \
    { \
        if ((c_type == CUDA_C_32F) != (is_complex)) \
            return CUBLAS_STATUS_NOT_SUPPORTED; \
        return cublasGemmEx(handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, \
                            beta, c, c_type, ldc, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT); \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

GEMMS(cublasHgemm, uint16_t, CUDA_R_16F, CUBLAS_COMPUTE_16F)
GEMMS(cublasSgemm, float, CUDA_R_32F, CUBLAS_COMPUTE_32F)
GEMMS(cublasDgemm, double, CUDA_R_64F, CUBLAS_COMPUTE_64F)
GEMMS(cublasCgemm, cuComplex, CUDA_C_32F, CUBLAS_COMPUTE_32F)
GEMMS(cublasZgemm, cuDoubleComplex, CUDA_C_64F, CUBLAS_COMPUTE_64F)
MIXED(cublasSgemmEx, float, false)
MIXED(cublasCgemmEx, cuComplex, true)
/* clang-format on */
