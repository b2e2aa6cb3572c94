/* The GEMM entry points, other than the grouped ones. */
#include "softgpu/cublas/gemm.h"
#include "softgpu/cublas/routine.h"

/* Only the single typed ones look for their scalars, wherever those are. */
static cublasStatus_t submit_single(cublasHandle_t handle, const struct gemm_call *call)
{
    if (handle && call->m && call->n && !(call->alpha && call->beta))
        return CUBLAS_STATUS_INVALID_VALUE;
    return gemm_submit(handle, call);
}

/* clang-format off */
#define SHAPE(Int) \
    cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, Int m, Int n, Int k

#define CALL(a_type, b_type, c_type, a_stride, b_stride, c_stride, ...) \
    &(struct gemm_call){op_a, op_b, m, n, k, alpha, beta, {a, a_type, lda, a_stride}, \
                        {b, b_type, ldb, b_stride}, {c, c_type, ldc, c_stride}, \
                        .indirect = __VA_ARGS__}
#define SINGLE(a_type, b_type, c_type, ...) CALL(a_type, b_type, c_type, 0, 0, 0, false, 1, __VA_ARGS__)
#define BY_POINTER(a_type, b_type, c_type, ...) \
    CALL(a_type, b_type, c_type, 0, 0, 0, true, count, __VA_ARGS__)
#define BY_STRIDE(a_type, b_type, c_type, ...) \
    CALL(a_type, b_type, c_type, a_stride, b_stride, c_stride, false, count, __VA_ARGS__)

/* NOLINTBEGIN(bugprone-macro-parentheses): Int and T are types */
#define GEMM(function, _, Int, T, type, compute) \
    cublasStatus_t function(SHAPE(Int), const T *alpha, const T *a, Int lda, const T *b, Int ldb, \
                            const T *beta, T *c, Int ldc) \
    { return submit_single(handle, SINGLE(type, type, type, compute, CUBLAS_GEMM_DEFAULT)); }

#define BATCHED(function, _, Int, T, type, compute) \
    cublasStatus_t function(SHAPE(Int), const T *alpha, const T *const a[], Int lda, \
                            const T *const b[], Int ldb, const T *beta, T *const c[], Int ldc, \
                            Int count) \
    { return gemm_submit(handle, BY_POINTER(type, type, type, compute, CUBLAS_GEMM_DEFAULT, true)); }

#define STRIDED(function, _, Int, T, type, compute) \
    cublasStatus_t function(SHAPE(Int), const T *alpha, const T *a, Int lda, long long a_stride, \
                            const T *b, Int ldb, long long b_stride, const T *beta, T *c, Int ldc, \
                            long long c_stride, Int count) \
    { return gemm_submit(handle, BY_STRIDE(type, type, type, compute, CUBLAS_GEMM_DEFAULT)); }

/* Only the scalars and the sums are in single precision. */
#define MIXED(function, _, Int, T, is_complex) \
    cublasStatus_t function(SHAPE(Int), const T *alpha, const void *a, cudaDataType a_type, \
                            Int lda, const void *b, cudaDataType b_type, Int ldb, const T *beta, \
                            void *c, cudaDataType c_type, Int ldc) \
    { \
        if ((c_type == CUDA_C_32F) != (is_complex)) \
            return refuse_types(handle); \
        return gemm_submit(handle, \
                           SINGLE(a_type, b_type, c_type, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT)); \
    }

#define GEMM_EX(function, _, Int, ...) \
    cublasStatus_t function(SHAPE(Int), const void *alpha, const void *a, cudaDataType a_type, \
                            Int lda, const void *b, cudaDataType b_type, Int ldb, const void *beta, \
                            void *c, cudaDataType c_type, Int ldc, cublasComputeType_t compute, \
                            cublasGemmAlgo_t algorithm) \
    { return gemm_submit(handle, SINGLE(a_type, b_type, c_type, compute, algorithm)); }

#define BATCHED_EX(function, _, Int, ...) \
    cublasStatus_t function(SHAPE(Int), const void *alpha, const void *const a[], \
                            cudaDataType a_type, Int lda, const void *const b[], \
                            cudaDataType b_type, Int ldb, const void *beta, void *const c[], \
                            cudaDataType c_type, Int ldc, Int count, cublasComputeType_t compute, \
                            cublasGemmAlgo_t algorithm) \
    { return gemm_submit(handle, BY_POINTER(a_type, b_type, c_type, compute, algorithm)); }

#define STRIDED_EX(function, _, Int, ...) \
    cublasStatus_t function(SHAPE(Int), const void *alpha, const void *a, cudaDataType a_type, \
                            Int lda, long long a_stride, const void *b, cudaDataType b_type, \
                            Int ldb, long long b_stride, const void *beta, void *c, \
                            cudaDataType c_type, Int ldc, long long c_stride, Int count, \
                            cublasComputeType_t compute, cublasGemmAlgo_t algorithm) \
    { return gemm_submit(handle, BY_STRIDE(a_type, b_type, c_type, compute, algorithm)); }
/* NOLINTEND(bugprone-macro-parentheses) */

#define GEMMS(name, ...) BOTH_WIDTHS(GEMM, name, __VA_ARGS__) \
    BOTH_WIDTHS(BATCHED, name##Batched, __VA_ARGS__) \
    BOTH_WIDTHS(STRIDED, name##StridedBatched, __VA_ARGS__)

GEMMS(Hgemm, uint16_t, CUDA_R_16F, CUBLAS_COMPUTE_16F)
GEMMS(Sgemm, float, CUDA_R_32F, CUBLAS_COMPUTE_32F)
GEMMS(Dgemm, double, CUDA_R_64F, CUBLAS_COMPUTE_64F)
GEMMS(Cgemm, cuComplex, CUDA_C_32F, CUBLAS_COMPUTE_32F)
GEMMS(Zgemm, cuDoubleComplex, CUDA_C_64F, CUBLAS_COMPUTE_64F)
BOTH_WIDTHS(MIXED, SgemmEx, float, false)
BOTH_WIDTHS(MIXED, CgemmEx, cuComplex, true)
BOTH_WIDTHS(GEMM_EX, GemmEx, )
BOTH_WIDTHS(BATCHED_EX, GemmBatchedEx, )
BOTH_WIDTHS(STRIDED_EX, GemmStridedBatchedEx, )

/* These only permit a way with fewer multiplications. */
GEMMS(Cgemm3m, cuComplex, CUDA_C_32F, CUBLAS_COMPUTE_32F)
BOTH_WIDTHS(GEMM, Zgemm3m, cuDoubleComplex, CUDA_C_64F, CUBLAS_COMPUTE_64F)
BOTH_WIDTHS(MIXED, Cgemm3mEx, cuComplex, true)
/* clang-format on */
