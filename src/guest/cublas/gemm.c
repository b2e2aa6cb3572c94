/* The matrix products that take their types as arguments. */
#include "base/blas_types.h"
#include "guest/cublas/entry.h"

/* The types that cuBLAS documents, and the sizes of the elements of A and B, of C, and of alpha. */
static const struct combination {
    cublasComputeType_t compute;
    cudaDataType inputs, output;
    size_t input_size, output_size, scalar_size;
} combinations[] = {
    {CUBLAS_COMPUTE_16F, CUDA_R_16F, CUDA_R_16F, 2, 2, 2},
    {CUBLAS_COMPUTE_32I, CUDA_R_8I, CUDA_R_32I, 1, 4, 4},
    {CUBLAS_COMPUTE_32F, CUDA_R_16BF, CUDA_R_16BF, 2, 2, 4},
    {CUBLAS_COMPUTE_32F, CUDA_R_16F, CUDA_R_16F, 2, 2, 4},
    {CUBLAS_COMPUTE_32F, CUDA_R_8I, CUDA_R_32F, 1, 4, 4},
    {CUBLAS_COMPUTE_32F, CUDA_R_16BF, CUDA_R_32F, 2, 4, 4},
    {CUBLAS_COMPUTE_32F, CUDA_R_16F, CUDA_R_32F, 2, 4, 4},
    {CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_32F, 4, 4, 4},
    {CUBLAS_COMPUTE_32F, CUDA_C_8I, CUDA_C_32F, 2, 8, 8},
    {CUBLAS_COMPUTE_32F, CUDA_C_32F, CUDA_C_32F, 8, 8, 8},
    {CUBLAS_COMPUTE_64F, CUDA_R_64F, CUDA_R_64F, 8, 8, 8},
    {CUBLAS_COMPUTE_64F, CUDA_C_64F, CUDA_C_64F, 16, 16, 16},
};

/* NULL if the types do not go together. */
static const struct combination *find_combination(const struct blas_gemm_request *r)
{
    /* The scalars of cublasSgemmEx are real, and those of cublasCgemmEx are not. */
    if (r->batching ==
        (r->types[2] == CUDA_C_32F ? GEMM_SINGLE_BY_SGEMM_EX : GEMM_SINGLE_BY_CGEMM_EX))
        return NULL;
    int compute = plain_compute_type(r->compute_type);
    for (size_t i = 0; i < COUNT_OF(combinations) && r->types[0] == r->types[1]; i++)
        if ((int)combinations[i].compute == compute && (int)combinations[i].inputs == r->types[0] &&
            (int)combinations[i].output == r->types[2])
            return &combinations[i];
    return NULL;
}

static bool shape_is_valid(const struct blas_gemm_request *r)
{
    return (unsigned)r->operations[0] <= CUBLAS_OP_C && (unsigned)r->operations[1] <= CUBLAS_OP_C &&
           r->m >= 0 && r->n >= 0 && r->k >= 0 && r->batch_count >= 0 &&
           spans_rows(r->leading[0], r->operations[0] == CUBLAS_OP_N ? r->m : r->k) &&
           spans_rows(r->leading[1], r->operations[1] == CUBLAS_OP_N ? r->k : r->n) &&
           spans_rows(r->leading[2], r->m);
}

static bool operands_are_plain(const struct blas_gemm_request *r, const struct combination *types)
{
    bool are_arrays = r->batching == GEMM_POINTER_ARRAYS;
    size_t input = are_arrays ? sizeof(void *) : types->input_size;
    size_t output = are_arrays ? sizeof(void *) : types->output_size;
    /* Whether cuBLAS has a kernel for other shapes of integers depends on the GPU. */
    uint64_t remainders = r->m | r->n | r->k | r->leading[0] | r->leading[1] | r->matrices[0] |
                          r->matrices[1] | r->strides[0] | r->strides[1];
    return is_aligned_operand(r->matrices[0], input) && is_aligned_operand(r->matrices[1], input) &&
           is_aligned_operand(r->matrices[2], output) &&
           (types->output != CUDA_R_32I || remainders % 4 == 0);
}

/* The scalars cannot be read, so the host judges a product of no rows, and none is computed. */
static cublasStatus_t refuse_types(cublasHandle_t handle, const struct blas_state *state,
                                   struct blas_gemm_request *request)
{
    request->settings = settings_for_call(state, true);
    request->m = request->m < 0 ? request->m : 0;
    int verdict = CUBLAS_STATUS_SUCCESS;
    CUresult status = extension()->blas_gemm(handle, request, &verdict);
    return from_host(status, verdict ? verdict : CUBLAS_STATUS_NOT_SUPPORTED);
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
    const struct combination *types = find_combination(&request);
    if (!types)
        return refuse_types(handle, state, &request);
    bool has_scalars = take_scalar(state, product->alpha, types->scalar_size, request.alpha);
    has_scalars &= take_scalar(state, product->beta, types->scalar_size, request.beta);
    bool is_empty = !request.m || !request.n || !batch_count;
    if (!has_scalars && !state->settings.scalars_on_device && !is_empty)
        return CUBLAS_STATUS_INVALID_VALUE;
    bool is_plain = has_scalars && request.k && shape_is_valid(&request) &&
                    operands_are_plain(&request, types) && is_gemm_algorithm(request.algorithm);
    request.settings = settings_for_call(state, !is_plain);
    int verdict = CUBLAS_STATUS_SUCCESS;
    CUresult status = extension()->blas_gemm(handle, &request, &verdict);
    return from_host(status, verdict);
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

/* In these two, only the scalars and the sums are in single precision. */
cublasStatus_t bare_cublasSgemmEx(cublasHandle_t handle, cublasOperation_t operation_a,
                                  cublasOperation_t operation_b, int m, int n, int k,
                                  const float *alpha, const void *a, cudaDataType a_type, int lda,
                                  const void *b, cudaDataType b_type, int ldb, const float *beta,
                                  void *c, cudaDataType c_type, int ldc)
{
    struct product product = {
        operation_a,
        operation_b,
        m,
        n,
        k,
        alpha,
        beta,
        .matrices = {{a, a_type, lda, 0}, {b, b_type, ldb, 0}, {c, c_type, ldc, 0}},
        CUBLAS_COMPUTE_32F,
        CUBLAS_GEMM_DEFAULT};
    return gemm(handle, &product, GEMM_SINGLE_BY_SGEMM_EX, 1);
}

cublasStatus_t bare_cublasCgemmEx(cublasHandle_t handle, cublasOperation_t operation_a,
                                  cublasOperation_t operation_b, int m, int n, int k,
                                  const cuComplex *alpha, const void *a, cudaDataType a_type,
                                  int lda, const void *b, cudaDataType b_type, int ldb,
                                  const cuComplex *beta, void *c, cudaDataType c_type, int ldc)
{
    struct product product = {
        operation_a,
        operation_b,
        m,
        n,
        k,
        alpha,
        beta,
        .matrices = {{a, a_type, lda, 0}, {b, b_type, ldb, 0}, {c, c_type, ldc, 0}},
        CUBLAS_COMPUTE_32F,
        CUBLAS_GEMM_DEFAULT};
    return gemm(handle, &product, GEMM_SINGLE_BY_CGEMM_EX, 1);
}
