/* Which values cuBLAS takes for a GEMM's compute type and algorithm. */
#pragma once

#include <cublas_v2.h>
#include <stdbool.h>

/* The pedantic and fast variants take the same data types. So does a data type in this place. */
static inline int plain_compute_type(int compute)
{
    switch (compute) {
    case CUDA_R_16F:
    case CUBLAS_COMPUTE_16F_PEDANTIC:
        return CUBLAS_COMPUTE_16F;
    case CUDA_R_32I:
    case CUBLAS_COMPUTE_32I_PEDANTIC:
        return CUBLAS_COMPUTE_32I;
    case CUDA_R_64F:
    case CUDA_C_64F:
    case CUBLAS_COMPUTE_64F_PEDANTIC:
    case CUBLAS_COMPUTE_64F_EMULATED_FIXEDPOINT:
        return CUBLAS_COMPUTE_64F;
    case CUDA_R_32F:
    case CUDA_C_32F:
    case CUBLAS_COMPUTE_32F_PEDANTIC:
    case CUBLAS_COMPUTE_32F_FAST_16F:
    case CUBLAS_COMPUTE_32F_FAST_16BF:
    case CUBLAS_COMPUTE_32F_FAST_TF32:
    case CUBLAS_COMPUTE_32F_EMULATED_16BFX9:
        return CUBLAS_COMPUTE_32F;
    default:
        return compute;
    }
}

static inline bool is_gemm_algorithm(int algorithm)
{
    return (algorithm >= CUBLAS_GEMM_DEFAULT && algorithm <= CUBLAS_GEMM_ALGO23) ||
           (algorithm >= CUBLAS_GEMM_DEFAULT_TENSOR_OP &&
            algorithm <= CUBLAS_GEMM_ALGO15_TENSOR_OP) ||
           algorithm == CUBLAS_GEMM_AUTOTUNE;
}
