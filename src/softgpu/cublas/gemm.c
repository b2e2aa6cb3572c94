/* The GEMM entry points: what cuBLAS accepts, turned into one queued product. */
#include "softgpu/cublas/product.h"
#include "softgpu/cublas/routine.h"
#include "softgpu/driver/core/log.h"

struct gemm_operand {
    const void *pointer;
    cudaDataType type;
    int leading;
    long long stride;
};

struct gemm_call {
    cublasOperation_t operation_a, operation_b;
    int m, n, k;
    const void *alpha, *beta;
    struct gemm_operand a, b, c;
    bool indirect;
    int batch;
    cublasComputeType_t compute;
};

struct gemm {
    struct command command;
    struct product product;
};

struct combination {
    cublasComputeType_t compute;
    cudaDataType scale, input, output;
};

/* The table in cuBLAS's description of cublasGemmEx, but for complex bytes. */
static const struct combination combinations[] = {
    {CUBLAS_COMPUTE_16F, CUDA_R_16F, CUDA_R_16F, CUDA_R_16F},
    {CUBLAS_COMPUTE_32I, CUDA_R_32I, CUDA_R_8I, CUDA_R_32I},
    {CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_16BF, CUDA_R_16BF},
    {CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_16F, CUDA_R_16F},
    {CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_8I, CUDA_R_32F},
    {CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_16BF, CUDA_R_32F},
    {CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_16F, CUDA_R_32F},
    {CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F},
    {CUBLAS_COMPUTE_64F, CUDA_R_64F, CUDA_R_64F, CUDA_R_64F},
    {CUBLAS_COMPUTE_32F, CUDA_C_32F, CUDA_C_32F, CUDA_C_32F},
    {CUBLAS_COMPUTE_64F, CUDA_C_64F, CUDA_C_64F, CUDA_C_64F},
};

static const struct combination *find_combination(const struct gemm_call *call)
{
    for (size_t i = 0; i < COUNT_OF(combinations); i++) {
        const struct combination *row = &combinations[i];
        if ((int)row->compute == plain_compute_type(call->compute) && row->input == call->a.type &&
            row->input == call->b.type && row->output == call->c.type)
            return row;
    }
    refuse(CUDA_ERROR_NOT_SUPPORTED,
           "this device has no GEMM of data types %d and %d into %d with compute type %d",
           call->a.type, call->b.type, call->c.type, call->compute);
    return NULL;
}

/* cuBLAS multiplies bytes into integers four at a time. */
static bool is_packed_in_fours(const struct gemm_call *call)
{
    uintptr_t pointers = (uintptr_t)call->a.pointer | (uintptr_t)call->b.pointer;
    return (call->a.leading | call->b.leading) % 4 == 0 && pointers % 4 == 0;
}

/* The rows and columns are those of op(operand). */
static struct matrices describe(const struct gemm_operand *operand, bool indirect, bool transposed,
                                int rows, int columns)
{
    return (struct matrices){.element = element_find(operand->type),
                             .address = (uintptr_t)operand->pointer,
                             .indirect = indirect,
                             .stride = operand->stride,
                             .rows = transposed ? columns : rows,
                             .columns = transposed ? rows : columns,
                             .leading = operand->leading};
}

static bool describe_product(const struct gemm_call *call, struct product *product)
{
    product->transpose_a = call->operation_a != CUBLAS_OP_N;
    product->transpose_b = call->operation_b != CUBLAS_OP_N;
    product->a = describe(&call->a, call->indirect, product->transpose_a, call->m, call->k);
    product->b = describe(&call->b, call->indirect, product->transpose_b, call->k, call->n);
    product->c = describe(&call->c, call->indirect, false, call->m, call->n);
    product->depth = call->k;
    product->batch = call->batch;
    return call->operation_a <= CUBLAS_OP_C && call->operation_b <= CUBLAS_OP_C &&
           call->batch >= 0 && matrices_are_valid(&product->a) && matrices_are_valid(&product->b) &&
           matrices_are_valid(&product->c);
}

static void run_gemm(const struct command *command, struct context *context)
{
    product_run(&((const struct gemm *)command)->product, context);
}

static cublasStatus_t submit_complex(cublasHandle_t handle, const struct gemm_call *call,
                                     const struct product *product)
{
    struct routine routine = {
        .name = call->c.type == CUDA_C_32F ? "Cgemm" : "Zgemm",
        .arguments = "tTmnka01b2",
        .operations = {call->operation_a, call->operation_b},
        .m = call->m,
        .n = call->n,
        .k = call->k,
        .batch = call->batch,
        .scalar_type = call->c.type,
        .scalar_count = 2,
        .scalars = {call->alpha, call->beta},
        .operands = {{product->a, OPERAND_IF_ALPHA},
                     {product->b, OPERAND_IF_ALPHA},
                     {product->c, OPERAND_WRITTEN}},
    };
    return routine_submit(handle, &routine);
}

static cublasStatus_t submit_gemm(cublasHandle_t handle, const struct gemm_call *call,
                                  cublasGemmAlgo_t algorithm)
{
    struct blas settings;
    struct product product;
    cublasStatus_t status = blas_settings(handle, &settings);
    if (status)
        return status;
    /* The algorithm has no effect from compute capability 8.0 on. */
    if (!describe_product(call, &product) || !is_gemm_algorithm(algorithm) ||
        call->a.type >= CUDA_R_8F_E4M3 || call->c.type >= CUDA_R_8F_E4M3)
        return CUBLAS_STATUS_INVALID_VALUE;
    const struct combination *types = find_combination(call);
    if (!types)
        return CUBLAS_STATUS_NOT_SUPPORTED;
    if (!call->m || !call->n || !call->batch)
        return CUBLAS_STATUS_SUCCESS;
    const struct element *scale = element_find(types->scale);
    if (!scalar_take(&settings, scale, call->alpha, &product.alpha) ||
        !scalar_take(&settings, scale, call->beta, &product.beta) || !call->c.pointer)
        return CUBLAS_STATUS_INVALID_VALUE;
    /* cuBLAS has no kernel that only scales such a batch. */
    if (!call->k && call->indirect && types->output == CUDA_C_32F &&
        (product.beta.on_device || product.beta.value != 1))
        return CUBLAS_STATUS_NOT_SUPPORTED;
    if (call->k && !scalar_is_known_zero(&product.alpha)) {
        if (!call->a.pointer || !call->b.pointer)
            return CUBLAS_STATUS_INVALID_VALUE;
        if (!matrices_are_aligned(&product.a) || !matrices_are_aligned(&product.b) ||
            !matrices_are_aligned(&product.c) ||
            (types->output == CUDA_R_32I && !is_packed_in_fours(call)))
            return CUBLAS_STATUS_NOT_SUPPORTED;
    }
    if (scale->is_complex)
        return submit_complex(handle, call, &product);

    struct gemm *gemm = command_create(COMMAND_KERNEL, sizeof *gemm, run_gemm);
    if (gemm)
        gemm->product = product;
    return blas_submit(&settings, (struct command *)gemm);
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t operation_a,
                                          cublasOperation_t operation_b, int m, int n, int k,
                                          const void *alpha, const void *a, cudaDataType a_type,
                                          int lda, long long a_stride, const void *b,
                                          cudaDataType b_type, int ldb, long long b_stride,
                                          const void *beta, void *c, cudaDataType c_type, int ldc,
                                          long long c_stride, int batch,
                                          cublasComputeType_t compute, cublasGemmAlgo_t algorithm)
{
    struct gemm_operand of_a = {a, a_type, lda, a_stride}, of_b = {b, b_type, ldb, b_stride};
    struct gemm_operand of_c = {c, c_type, ldc, c_stride};
    struct gemm_call call = {operation_a, operation_b, m,    n,     k,     alpha,  beta,
                             of_a,        of_b,        of_c, false, batch, compute};
    return submit_gemm(handle, &call, algorithm);
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t operation_a,
                            cublasOperation_t operation_b, int m, int n, int k, const void *alpha,
                            const void *a, cudaDataType a_type, int lda, const void *b,
                            cudaDataType b_type, int ldb, const void *beta, void *c,
                            cudaDataType c_type, int ldc, cublasComputeType_t compute,
                            cublasGemmAlgo_t algorithm)
{
    return cublasGemmStridedBatchedEx(handle, operation_a, operation_b, m, n, k, alpha, a, a_type,
                                      lda, 0, b, b_type, ldb, 0, beta, c, c_type, ldc, 0, 1,
                                      compute, algorithm);
}

cublasStatus_t cublasGemmBatchedEx(cublasHandle_t handle, cublasOperation_t operation_a,
                                   cublasOperation_t operation_b, int m, int n, int k,
                                   const void *alpha, const void *const a[], cudaDataType a_type,
                                   int lda, const void *const b[], cudaDataType b_type, int ldb,
                                   const void *beta, void *const c[], cudaDataType c_type, int ldc,
                                   int batch, cublasComputeType_t compute,
                                   cublasGemmAlgo_t algorithm)
{
    struct gemm_operand of_a = {a, a_type, lda, 0}, of_b = {b, b_type, ldb, 0};
    struct gemm_operand of_c = {c, c_type, ldc, 0};
    struct gemm_call call = {operation_a, operation_b, m,    n,    k,     alpha,  beta,
                             of_a,        of_b,        of_c, true, batch, compute};
    return submit_gemm(handle, &call, algorithm);
}
