#include "softgpu/cublas/gemm.h"

#include "softgpu/cublas/product.h"
#include "softgpu/cublas/routine.h"
#include "softgpu/driver/core/log.h"

struct gemm {
    struct command command;
    struct product product;
};

struct combination {
    cublasComputeType_t compute;
    cudaDataType scale, input, output;
};

/* The table in cuBLAS's description of cublasGemmEx. */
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
    {CUBLAS_COMPUTE_32F, CUDA_C_32F, CUDA_C_8I, CUDA_C_32F},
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
           "the software device has no GEMM of data types %d and %d into %d with compute type %d. "
           "Use other types",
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
static struct operand describe(const struct gemm_call *call, const struct gemm_operand *operand,
                               cublasOperation_t op, int64_t rows, int64_t columns)
{
    struct operand result = matrix_operand(operand->type, operand->pointer, op ? columns : rows,
                                           op ? rows : columns, operand->leading, 0);
    return call->indirect ? indirect(result) : strided(result, operand->stride);
}

/* False if a size does not fit. */
static bool describe_product(const struct gemm_call *call, struct product *product)
{
    struct operand a = describe(call, &call->a, call->operation_a, call->m, call->k);
    struct operand b = describe(call, &call->b, call->operation_b, call->k, call->n);
    struct operand c = describe(call, &call->c, CUBLAS_OP_N, call->m, call->n);
    *product = (struct product){.a = a.layout,
                                .b = b.layout,
                                .c = c.layout,
                                .transpose_a = call->operation_a != CUBLAS_OP_N,
                                .transpose_b = call->operation_b != CUBLAS_OP_N,
                                .depth = saturated(call->k),
                                .batch = saturated(call->batch)};
    return !((a.flags | b.flags | c.flags) & OPERAND_TOO_LARGE) && product->batch == call->batch;
}

bool gemm_shape_is_valid(const struct gemm_call *call)
{
    struct product product;
    describe_product(call, &product);
    return call->operation_a <= CUBLAS_OP_C && call->operation_b <= CUBLAS_OP_C &&
           call->batch >= 0 && matrices_are_valid(&product.a) && matrices_are_valid(&product.b) &&
           matrices_are_valid(&product.c);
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
        .m = product->c.rows,
        .n = product->c.columns,
        .k = product->depth,
        .batch = call->batch,
        .scalar_count = 2,
        .scalars = {{call->alpha, call->c.type}, {call->beta, call->c.type}},
        .operands = {{product->a, OPERAND_IF_ALPHA},
                     {product->b, OPERAND_IF_ALPHA},
                     {product->c, OPERAND_WRITTEN}},
    };
    return routine_submit(handle, &routine);
}

cublasStatus_t gemm_submit(cublasHandle_t handle, const struct gemm_call *call)
{
    struct blas settings;
    struct product product;
    cublasStatus_t status = blas_settings(handle, &settings);
    if (status)
        return status;
    /* The algorithm has no effect from compute capability 8.0 on. */
    if (!gemm_shape_is_valid(call) || !is_gemm_algorithm(call->algorithm) ||
        call->a.type >= CUDA_R_8F_E4M3 || call->c.type >= CUDA_R_8F_E4M3)
        return CUBLAS_STATUS_INVALID_VALUE;
    const struct combination *types = find_combination(call);
    if (!types)
        return CUBLAS_STATUS_NOT_SUPPORTED;
    if (!call->m || !call->n || !call->batch)
        return CUBLAS_STATUS_SUCCESS;
    if (!describe_product(call, &product))
        return refuse_large_sizes();
    const struct element *scale = element_find(types->scale);
    if (!scalar_take(&settings, scale, call->alpha, &product.alpha) ||
        !scalar_take(&settings, scale, call->beta, &product.beta) || !call->c.pointer)
        return CUBLAS_STATUS_INVALID_VALUE;
    /* cuBLAS has few kernels that just scale a complex batch by pointer. */
    bool only_scales = !call->k && (product.beta.on_device || product.beta.value != 1);
    if (only_scales && call->indirect && types->output == CUDA_C_64F &&
        call->compute != CUBLAS_COMPUTE_64F_PEDANTIC)
        return CUBLAS_STATUS_INVALID_VALUE;
    if (only_scales && call->indirect && types->output == CUDA_C_32F && !call->is_typed_batch)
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
