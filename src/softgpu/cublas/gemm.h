/* One call of any of the GEMM entry points: what cuBLAS accepts, turned into a queued product. */
#pragma once

#include "softgpu/cublas/blas.h"

struct gemm_operand {
    const void *pointer;
    cudaDataType type;
    int64_t leading;
    long long stride;
};

struct gemm_call {
    cublasOperation_t operation_a, operation_b;
    int64_t m, n, k;
    const void *alpha, *beta;
    struct gemm_operand a, b, c;
    bool indirect;
    int64_t batch;
    cublasComputeType_t compute;
    cublasGemmAlgo_t algorithm;
    bool is_typed_batch; /* by pointer, and with its types in the function's name */
};

bool gemm_shape_is_valid(const struct gemm_call *call);
cublasStatus_t gemm_submit(cublasHandle_t handle, const struct gemm_call *call);
