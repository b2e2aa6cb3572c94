/* cuBLAS's products of halves, which NVIDIA's header declares for C++ only. */
#pragma once

#include <cublas_v2.h>
#include <stdint.h>

cublasStatus_t cublasHgemm(cublasHandle_t handle, cublasOperation_t transa,
                           cublasOperation_t transb, int m, int n, int k, const uint16_t *alpha,
                           const uint16_t *A, int lda, const uint16_t *B, int ldb,
                           const uint16_t *beta, uint16_t *C, int ldc);
cublasStatus_t cublasHgemmStridedBatched(cublasHandle_t handle, cublasOperation_t transa,
                                         cublasOperation_t transb, int m, int n, int k,
                                         const uint16_t *alpha, const uint16_t *A, int lda,
                                         long long strideA, const uint16_t *B, int ldb,
                                         long long strideB, const uint16_t *beta, uint16_t *C,
                                         int ldc, long long strideC, int batchCount);
cublasStatus_t cublasHgemmBatched(cublasHandle_t handle, cublasOperation_t transa,
                                  cublasOperation_t transb, int m, int n, int k,
                                  const uint16_t *alpha, const uint16_t *const Aarray[], int lda,
                                  const uint16_t *const Barray[], int ldb, const uint16_t *beta,
                                  uint16_t *const Carray[], int ldc, int batchCount);
