/* The GEMMs whose names give their types, as cases of the general ones. */
#include "guest/cublas/entry.h"

/* The general ones leave it to the compute type to be pedantic. */
static cublasComputeType_t in_math_mode(cublasHandle_t handle, cublasComputeType_t plain,
                                        cublasComputeType_t pedantic)
{
    const struct blas_state *state = extension()->blas_state(handle);
    int mode = state ? state->settings.math_mode : CUBLAS_DEFAULT_MATH;
    mode &= ~CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
    return mode == CUBLAS_PEDANTIC_MATH ? pedantic : plain;
}

#define COMPUTE(type) in_math_mode(handle, type, type##_PEDANTIC)

#define GEMM_SHAPE \
    cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k

/* NOLINTBEGIN(bugprone-macro-parentheses): T is a type */
#define SINGLE_GEMM(name, T, type, compute)                                                      \
    cublasStatus_t name(GEMM_SHAPE, const T *alpha, const T *a, int lda, const T *b, int ldb,    \
                        const T *beta, T *c, int ldc)                                            \
    {                                                                                            \
        return bare_cublasGemmEx(handle, op_a, op_b, m, n, k, alpha, a, type, lda, b, type, ldb, \
                                 beta, c, type, ldc, compute, CUBLAS_GEMM_DEFAULT);              \
    }

#define STRIDED_GEMM(name, T, type, compute)                                                    \
    cublasStatus_t name(GEMM_SHAPE, const T *alpha, const T *a, int lda, long long a_stride,    \
                        const T *b, int ldb, long long b_stride, const T *beta, T *c, int ldc,  \
                        long long c_stride, int batch_count)                                    \
    {                                                                                           \
        return bare_cublasGemmStridedBatchedEx(                                                 \
            handle, op_a, op_b, m, n, k, alpha, a, type, lda, a_stride, b, type, ldb, b_stride, \
            beta, c, type, ldc, c_stride, batch_count, compute, CUBLAS_GEMM_DEFAULT);           \
    }

#define BATCHED_GEMM(name, T, type, compute)                                                       \
    cublasStatus_t name(GEMM_SHAPE, const T *alpha, const T *const a[], int lda,                   \
                        const T *const b[], int ldb, const T *beta, T *const c[], int ldc,         \
                        int batch_count)                                                           \
    {                                                                                              \
        return bare_cublasGemmBatchedEx(handle, op_a, op_b, m, n, k, alpha,                        \
                                        (const void *const *)a, type, lda, (const void *const *)b, \
                                        type, ldb, beta, (void *const *)c, type, ldc, batch_count, \
                                        compute, CUBLAS_GEMM_DEFAULT);                             \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
#define TYPED(single, strided, batched, T, type, compute) \
    SINGLE_GEMM(bare_##single, T, type, COMPUTE(compute)) \
    STRIDED_GEMM(bare_##strided, T, type, COMPUTE(compute)) \
    BATCHED_GEMM(bare_##batched, T, type, COMPUTE(compute))

TYPED(cublasHgemm, cublasHgemmStridedBatched, cublasHgemmBatched, void, CUDA_R_16F, CUBLAS_COMPUTE_16F)
TYPED(cublasSgemm_v2, cublasSgemmStridedBatched, cublasSgemmBatched, float, CUDA_R_32F, CUBLAS_COMPUTE_32F)
TYPED(cublasDgemm_v2, cublasDgemmStridedBatched, cublasDgemmBatched, double, CUDA_R_64F, CUBLAS_COMPUTE_64F)
TYPED(cublasCgemm_v2, cublasCgemmStridedBatched, cublasCgemmBatched, cuComplex, CUDA_C_32F, CUBLAS_COMPUTE_32F)
TYPED(cublasZgemm_v2, cublasZgemmStridedBatched, cublasZgemmBatched, cuDoubleComplex, CUDA_C_64F, CUBLAS_COMPUTE_64F)

/* Only the scalars and the sums are in single precision. */
#define MIXED(name, T) \
    cublasStatus_t bare_##name(GEMM_SHAPE, const T *alpha, const void *a, cudaDataType a_type, \
                               int lda, const void *b, cudaDataType b_type, int ldb, \
                               const T *beta, void *c, cudaDataType c_type, int ldc) \
    { \
        if ((c_type == CUDA_C_32F) != (sizeof(T) == sizeof(cuComplex))) \
            return CUBLAS_STATUS_NOT_SUPPORTED; \
        return bare_cublasGemmEx(handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, b, b_type, \
                                 ldb, beta, c, c_type, ldc, CUBLAS_COMPUTE_32F, \
                                 CUBLAS_GEMM_DEFAULT); \
    }

MIXED(cublasSgemmEx, float)
MIXED(cublasCgemmEx, cuComplex)
/* clang-format on */
