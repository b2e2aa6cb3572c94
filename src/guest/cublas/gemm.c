/* Matrix products. Each is checked here, as cuBLAS reports a bad one at once, and then queued. */
#include "guest/cublas/entry.h"

/* The types that cuBLAS documents: A and B, C, and the size of alpha and beta. */
static const struct {
    cublasComputeType_t compute;
    cudaDataType inputs, output;
    size_t scalar_size;
} combinations[] = {
    {CUBLAS_COMPUTE_16F, CUDA_R_16F, CUDA_R_16F, 2},
    {CUBLAS_COMPUTE_32I, CUDA_R_8I, CUDA_R_32I, 4},
    {CUBLAS_COMPUTE_32F, CUDA_R_16BF, CUDA_R_16BF, 4},
    {CUBLAS_COMPUTE_32F, CUDA_R_16F, CUDA_R_16F, 4},
    {CUBLAS_COMPUTE_32F, CUDA_R_8I, CUDA_R_32F, 4},
    {CUBLAS_COMPUTE_32F, CUDA_R_16BF, CUDA_R_32F, 4},
    {CUBLAS_COMPUTE_32F, CUDA_R_16F, CUDA_R_32F, 4},
    {CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_32F, 4},
    {CUBLAS_COMPUTE_32F, CUDA_C_8I, CUDA_C_32F, 8},
    {CUBLAS_COMPUTE_32F, CUDA_C_32F, CUDA_C_32F, 8},
    {CUBLAS_COMPUTE_64F, CUDA_R_64F, CUDA_R_64F, 8},
    {CUBLAS_COMPUTE_64F, CUDA_C_64F, CUDA_C_64F, 16},
};

/* The pedantic and fast variants take the same types. */
static cublasComputeType_t plain_form(cublasComputeType_t compute)
{
    switch (compute) {
    case CUBLAS_COMPUTE_16F_PEDANTIC:
        return CUBLAS_COMPUTE_16F;
    case CUBLAS_COMPUTE_32I_PEDANTIC:
        return CUBLAS_COMPUTE_32I;
    case CUBLAS_COMPUTE_64F_PEDANTIC:
        return CUBLAS_COMPUTE_64F;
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

/* 0 if the types do not go together. */
static size_t scalar_size(const struct blas_gemm_request *r)
{
    for (size_t i = 0; i < COUNT_OF(combinations) && r->types[0] == r->types[1]; i++)
        if (combinations[i].compute == plain_form(r->compute_type) &&
            (int)combinations[i].inputs == r->types[0] &&
            (int)combinations[i].output == r->types[2])
            return combinations[i].scalar_size;
    return 0;
}

static bool shape_is_valid(const struct blas_gemm_request *r)
{
    return (unsigned)r->operations[0] <= CUBLAS_OP_C && (unsigned)r->operations[1] <= CUBLAS_OP_C &&
           r->m >= 0 && r->n >= 0 && r->k >= 0 && r->batch_count >= 0 &&
           spans_rows(r->leading[0], r->operations[0] == CUBLAS_OP_N ? r->m : r->k) &&
           spans_rows(r->leading[1], r->operations[1] == CUBLAS_OP_N ? r->k : r->n) &&
           spans_rows(r->leading[2], r->m);
}

struct matrix {
    const void *data;
    cudaDataType type;
    int leading;
    long long stride;
};

struct product {
    cublasOperation_t operation_a, operation_b;
    int m, n, k;
    const void *alpha, *beta;
    struct matrix matrices[3];
    cublasComputeType_t compute;
    cublasGemmAlgo_t algorithm;
};

static cublasStatus_t gemm(cublasHandle_t handle, const struct product *product,
                           enum gemm_batching batching, int batch_count)
{
    const struct blas_state *state = extension()->blas_state(handle);
    if (!state)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    struct blas_gemm_request request = {
        .scalars_on_device = state->scalars_on_device,
        .batching = batching,
        .batch_count = batch_count,
        .operations = {product->operation_a, product->operation_b},
        .m = product->m,
        .n = product->n,
        .k = product->k,
        .compute_type = product->compute,
        .algorithm = product->algorithm,
    };
    for (size_t i = 0; i < COUNT_OF(product->matrices); i++) {
        request.matrices[i] = (uintptr_t)product->matrices[i].data;
        request.types[i] = product->matrices[i].type;
        request.leading[i] = product->matrices[i].leading;
        request.strides[i] = product->matrices[i].stride;
    }
    if (!shape_is_valid(&request))
        return CUBLAS_STATUS_INVALID_VALUE;
    size_t size = scalar_size(&request);
    if (!size)
        return CUBLAS_STATUS_NOT_SUPPORTED;
    if (!take_scalar(state, product->alpha, size, request.alpha) ||
        !take_scalar(state, product->beta, size, request.beta))
        return CUBLAS_STATUS_INVALID_VALUE;
    return from_driver(extension()->blas_gemm(handle, &request));
}

cublasStatus_t bare_cublasGemmEx(cublasHandle_t handle, cublasOperation_t operation_a,
                                 cublasOperation_t operation_b, int m, int n, int k,
                                 const void *alpha, const void *a, cudaDataType a_type, int lda,
                                 const void *b, cudaDataType b_type, int ldb, const void *beta,
                                 void *c, cudaDataType c_type, int ldc, cublasComputeType_t compute,
                                 cublasGemmAlgo_t algorithm)
{
    struct product product = {
        operation_a, operation_b,
        m,           n,
        k,           alpha,
        beta,        .matrices = {{a, a_type, lda, 0}, {b, b_type, ldb, 0}, {c, c_type, ldc, 0}},
        compute,     algorithm};
    return gemm(handle, &product, GEMM_SINGLE, 1);
}

cublasStatus_t bare_cublasGemmStridedBatchedEx(
    cublasHandle_t handle, cublasOperation_t operation_a, cublasOperation_t operation_b, int m,
    int n, int k, const void *alpha, const void *a, cudaDataType a_type, int lda,
    long long a_stride, const void *b, cudaDataType b_type, int ldb, long long b_stride,
    const void *beta, void *c, cudaDataType c_type, int ldc, long long c_stride, int batch_count,
    cublasComputeType_t compute, cublasGemmAlgo_t algorithm)
{
    struct product product = {operation_a,
                              operation_b,
                              m,
                              n,
                              k,
                              alpha,
                              beta,
                              .matrices = {{a, a_type, lda, a_stride},
                                           {b, b_type, ldb, b_stride},
                                           {c, c_type, ldc, c_stride}},
                              compute,
                              algorithm};
    return gemm(handle, &product, GEMM_STRIDED, batch_count);
}

cublasStatus_t bare_cublasGemmBatchedEx(cublasHandle_t handle, cublasOperation_t operation_a,
                                        cublasOperation_t operation_b, int m, int n, int k,
                                        const void *alpha, const void *const a[],
                                        cudaDataType a_type, int lda, const void *const b[],
                                        cudaDataType b_type, int ldb, const void *beta,
                                        void *const c[], cudaDataType c_type, int ldc,
                                        int batch_count, cublasComputeType_t compute,
                                        cublasGemmAlgo_t algorithm)
{
    struct product product = {
        operation_a, operation_b,
        m,           n,
        k,           alpha,
        beta,        .matrices = {{a, a_type, lda, 0}, {b, b_type, ldb, 0}, {c, c_type, ldc, 0}},
        compute,     algorithm};
    return gemm(handle, &product, GEMM_POINTER_ARRAYS, batch_count);
}
