#include "blas_types.h"

#include "arguments.h"

const struct product_types *product_types;
const struct vector_types *vector_types;

cudaDataType type(cudaDataType good)
{
    return value(GOOD(good), BAD(CUDA_R_8U, CUDA_C_16F));
}

/*
 * Integers are left out. Which shapes of their sums work depends on the GPU, and for a small
 * product into floats cuBLAS picks different kernels in different programs, given the same
 * arguments.
 */
cudaDataType first_type(size_t first, size_t last)
{
    static const struct product_types rows[LAST_PRODUCT_TYPES + 1] = {
        {CUDA_C_32F, CUDA_C_32F, {CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_FAST_TF32, CUDA_C_32F}},
        {CUDA_R_32F, CUDA_R_32F, {CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_FAST_TF32, CUDA_R_32F}},
        {CUDA_R_16F, CUDA_R_32F, {CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_FAST_16F, CUDA_R_32F}},
        {CUDA_R_16BF, CUDA_R_16BF, {CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_PEDANTIC, CUDA_R_32F}},
        {CUDA_R_16BF, CUDA_R_32F, {CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_PEDANTIC, CUDA_R_32F}},
        {CUDA_R_16F, CUDA_R_16F, {CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_16F, CUDA_R_16F}},
        {CUDA_R_64F, CUDA_R_64F, {CUBLAS_COMPUTE_64F, CUBLAS_COMPUTE_64F_PEDANTIC, CUDA_R_64F}},
        {CUDA_C_64F, CUDA_C_64F, {CUBLAS_COMPUTE_64F, CUBLAS_COMPUTE_64F_PEDANTIC, CUDA_C_64F}},
    };
    product_types = &rows[first + below(last - first + 1)];
    return type(product_types->input);
}

/* Among the real rows whose output is as their input. */
cudaDataType grouped_type(void)
{
    size_t row = among(CHOICES(1, 3, 5, 6));
    return first_type(row, row);
}

void choose_vector_types(enum vector_kinds kinds)
{
    static const struct vector_types rows[ANY_KIND] = {
        {CUDA_R_16F, CUDA_R_16F, CUDA_R_32F, CUDA_R_32F},
        {CUDA_R_16BF, CUDA_R_16BF, CUDA_R_32F, CUDA_R_32F},
        {CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F},
        {CUDA_R_64F, CUDA_R_64F, CUDA_R_64F, CUDA_R_64F},
        {CUDA_C_32F, CUDA_R_32F, CUDA_C_32F, CUDA_R_32F},
        {CUDA_C_64F, CUDA_R_64F, CUDA_C_64F, CUDA_R_64F},
    };
    if (kinds != CHOSEN)
        vector_types = &rows[below(kinds)];
}

cudaDataType first_vector_type(enum vector_kinds kinds)
{
    choose_vector_types(kinds);
    return type(vector_types->element);
}
