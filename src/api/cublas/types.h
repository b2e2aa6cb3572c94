/* Which data types, compute types and algorithms cuBLAS takes, and their sizes. */
#pragma once

#include <cublas_v2.h>

#include "base/util.h"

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

/* 0 for one that is not known. */
static inline size_t type_size(int type)
{
    switch (type) {
    case CUDA_R_8I:
    case CUDA_R_8U:
    case CUDA_R_8F_E4M3:
    case CUDA_R_8F_E5M2:
        return 1;
    case CUDA_C_8I:
    case CUDA_C_8U:
    case CUDA_R_16F:
    case CUDA_R_16BF:
        return 2;
    case CUDA_C_16F:
    case CUDA_C_16BF:
    case CUDA_R_32F:
    case CUDA_R_32I:
    case CUDA_R_32U:
        return 4;
    case CUDA_C_32F:
    case CUDA_C_32I:
    case CUDA_C_32U:
    case CUDA_R_64F:
        return 8;
    case CUDA_C_64F:
        return 16;
    default:
        return 0;
    }
}

static inline bool is_complex_type(cudaDataType type)
{
    return type == CUDA_C_32F || type == CUDA_C_64F;
}

/* Of one part of such a number. */
static inline cudaDataType real_type(cudaDataType type)
{
    return type == CUDA_C_32F ? CUDA_R_32F : type == CUDA_C_64F ? CUDA_R_64F : type;
}

/* Those that the routines on vectors take. */
static inline bool is_floating_type(cudaDataType type)
{
    return type == CUDA_R_16F || type == CUDA_R_16BF || type == CUDA_R_32F || type == CUDA_R_64F ||
           is_complex_type(type);
}

/* Each of those has one in which cuBLAS will compute. */
static inline bool executes_in(cudaDataType type, cudaDataType execution)
{
    return is_floating_type(type) && execution == (type_size(type) == 2 ? CUDA_R_32F : type);
}

static inline bool is_real_in(cudaDataType type, cudaDataType execution)
{
    return !is_complex_type(type) && executes_in(type, execution);
}

static inline bool is_dot(cudaDataType x, cudaDataType y, cudaDataType result,
                          cudaDataType execution)
{
    return executes_in(x, execution) && y == x && result == x;
}

static inline bool is_norm(cudaDataType x, cudaDataType result, cudaDataType execution)
{
    return executes_in(real_type(x), execution) && result == real_type(x);
}

static inline bool is_sum(cudaDataType x, cudaDataType result, cudaDataType execution)
{
    return executes_in(x, execution) && result == real_type(execution);
}

/* Of a product's alpha and beta. 0 for a compute type that is not known. */
static inline size_t scalar_size(int compute, int output)
{
    switch (plain_compute_type(compute)) {
    case CUBLAS_COMPUTE_16F:
        return 2;
    case CUBLAS_COMPUTE_32I:
        return 4;
    case CUBLAS_COMPUTE_32F:
        return output == CUDA_C_32F ? 8 : 4;
    case CUBLAS_COMPUTE_64F:
        return output == CUDA_C_64F ? 16 : 8;
    default:
        return 0;
    }
}

/*
 * Whether cuBLAS documents these types together. With integers, whether it has a kernel depends on
 * the GPU, unless all sizes, steps and addresses, which are given as a union of bits, divide by 4.
 */
static inline bool is_plain_product(int compute, int a, int b, int c, uint64_t bits)
{
    static const int combinations[][3] = {
        {CUBLAS_COMPUTE_16F, CUDA_R_16F, CUDA_R_16F},
        {CUBLAS_COMPUTE_32I, CUDA_R_8I, CUDA_R_32I},
        {CUBLAS_COMPUTE_32F, CUDA_R_16BF, CUDA_R_16BF},
        {CUBLAS_COMPUTE_32F, CUDA_R_16F, CUDA_R_16F},
        {CUBLAS_COMPUTE_32F, CUDA_R_8I, CUDA_R_32F},
        {CUBLAS_COMPUTE_32F, CUDA_R_16BF, CUDA_R_32F},
        {CUBLAS_COMPUTE_32F, CUDA_R_16F, CUDA_R_32F},
        {CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_32F},
        {CUBLAS_COMPUTE_32F, CUDA_C_8I, CUDA_C_32F},
        {CUBLAS_COMPUTE_32F, CUDA_C_32F, CUDA_C_32F},
        {CUBLAS_COMPUTE_64F, CUDA_R_64F, CUDA_R_64F},
        {CUBLAS_COMPUTE_64F, CUDA_C_64F, CUDA_C_64F},
    };
    compute = plain_compute_type(compute);
    for (size_t i = 0; i < COUNT_OF(combinations) && a == b; i++)
        if (combinations[i][0] == compute && combinations[i][1] == a && combinations[i][2] == c)
            return c != CUDA_R_32I || bits % 4 == 0;
    return false;
}
