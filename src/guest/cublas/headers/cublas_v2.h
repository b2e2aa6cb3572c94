/* NVIDIA's header, with the functions that we implement and that it declares for C++ only. */
#pragma once

#include_next <cublas_v2.h>

cublasStatus_t cublasHgemm(cublasHandle_t handle, cublasOperation_t transa,
                           cublasOperation_t transb, int m, int n, int k, const void *alpha,
                           const void *A, int lda, const void *B, int ldb, const void *beta,
                           void *C, int ldc);
cublasStatus_t cublasHgemmStridedBatched(cublasHandle_t handle, cublasOperation_t transa,
                                         cublasOperation_t transb, int m, int n, int k,
                                         const void *alpha, const void *A, int lda,
                                         long long strideA, const void *B, int ldb,
                                         long long strideB, const void *beta, void *C, int ldc,
                                         long long strideC, int batchCount);
cublasStatus_t cublasHgemmBatched(cublasHandle_t handle, cublasOperation_t transa,
                                  cublasOperation_t transb, int m, int n, int k, const void *alpha,
                                  const void *const A[], int lda, const void *const B[], int ldb,
                                  const void *beta, void *const C[], int ldc, int batchCount);
