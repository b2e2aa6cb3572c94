#include "softgpu/cublaslt/matmul.h"

#include <string.h>

#include "softgpu/cublaslt/epilogue.h"
#include "softgpu/cublaslt/layout.h"
#include "softgpu/driver/core/log.h"

static cublasStatus_t lacking(const char *what)
{
    refuse(CUDA_ERROR_NOT_SUPPORTED,
           "the software device's cuBLASLt has no product with %s. Avoid that in the call", what);
    return CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t matmul_check_handle(cublasLtHandle_t handle)
{
    struct blas settings;
    return blas_settings((cublasHandle_t)handle, &settings);
}

static bool is_fp8(int32_t type)
{
    return type == CUDA_R_8F_E4M3 || type == CUDA_R_8F_E5M2;
}

static bool is_half(int32_t type)
{
    return type == CUDA_R_16F || type == CUDA_R_16BF;
}

static bool has_fp8_types(const struct lt_types *types)
{
    int32_t a = types->operands[LT_A], b = types->operands[LT_B];
    int32_t c = types->operands[LT_C], d = types->operands[LT_D];
    if (types->compute != CUBLAS_COMPUTE_32F || types->scale != CUDA_R_32F || !is_fp8(b) ||
        (a == CUDA_R_8F_E5M2 && b == a))
        return false;
    if (is_fp8(d))
        return is_half(c) && (d == a || d == b);
    return c == d && (is_half(d) || d == CUDA_R_32F);
}

bool matmul_has_types(const struct lt_types *types)
{
    static const int32_t combinations[][4] = {
        {CUBLAS_COMPUTE_16F, CUDA_R_16F, CUDA_R_16F, CUDA_R_16F},
        {CUBLAS_COMPUTE_32I, CUDA_R_32I, CUDA_R_8I, CUDA_R_32I},
        {CUBLAS_COMPUTE_32I, CUDA_R_32F, CUDA_R_8I, CUDA_R_8I},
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
    const int32_t *of = types->operands;
    if (is_fp8(of[LT_A]))
        return has_fp8_types(types);
    /* Unlike cuBLAS, it takes no data type for a compute type. */
    if (types->compute < CUBLAS_COMPUTE_16F || of[LT_A] != of[LT_B] || of[LT_C] != of[LT_D])
        return false;
    const int32_t wanted[] = {plain_compute_type(types->compute), types->scale, of[LT_A], of[LT_D]};
    for (size_t i = 0; i < COUNT_OF(combinations); i++)
        if (!memcmp(combinations[i], wanted, sizeof wanted))
            return true;
    return false;
}

static bool needs_tensor_cores(const struct lt_types *types)
{
    return is_fp8(types->operands[LT_A]) || types->operands[LT_D] == CUDA_R_8I;
}

unsigned matmul_alignment(const struct lt_types *types, enum lt_operand operand)
{
    if (needs_tensor_cores(types))
        return 16;
    return types->operands[LT_D] == CUDA_R_32I ? 4
                                               : max_u64(type_size(types->operands[operand]), 1);
}

static cublasStatus_t check_shapes(const struct lt_product *product)
{
    const struct lt_layout *layouts = product->layouts, *d = &layouts[LT_D];
    uint64_t depth = lt_depth(product);
    const uint64_t sizes[][2] = {
        {d->rows, depth}, {depth, d->columns}, {d->rows, d->columns}, {d->rows, d->columns}};
    for (int i = 0; i < LT_OPERANDS; i++) {
        const struct lt_layout *layout = &layouts[i];
        bool is_turned = i <= LT_B && product->operation.transposes[i] != CUBLAS_OP_N;
        /* C may be one line for all, like a bias. */
        bool is_broadcast = i == LT_C && !layout->leading;
        if (layout->rows != sizes[i][is_turned] || layout->columns != sizes[i][!is_turned] ||
            !(layout_is_spread(layout) || is_broadcast) || layout->batch_count != d->batch_count ||
            layout->batch_mode != d->batch_mode)
            return CUBLAS_STATUS_INVALID_VALUE;
    }
    if (layouts[LT_C].order != d->order)
        return CUBLAS_STATUS_INVALID_VALUE;
    for (int i = 0; i < LT_OPERANDS; i++)
        if (!is_plain_order(&layouts[i]) || layouts[i].plane_offset ||
            !layout_is_small(&layouts[i]))
            return lacking("tiles, planes, or sizes beyond 32 bits");
    return CUBLAS_STATUS_SUCCESS;
}

/* Whether the operand's elements follow each other along k. */
static bool runs_along_depth(const struct lt_product *product, enum lt_operand operand)
{
    return is_stored_transposed(product, operand) == (operand == LT_A);
}

static cublasStatus_t check_steps(const struct lt_product *product, const struct lt_types *types)
{
    if (needs_tensor_cores(types) &&
        !(runs_along_depth(product, LT_A) && runs_along_depth(product, LT_B)))
        return lacking("FP8 or byte results, unless A alone is transposed");
    for (int i = 0; i < LT_OPERANDS; i++) {
        const struct lt_layout *layout = &product->layouts[i];
        uint64_t steps = (uint64_t)layout->leading | (layout->batch_count > 1 ? layout->stride : 0);
        if (steps * type_size(layout->type) % matmul_alignment(types, i))
            return lacking("bytes in lines that are not aligned");
    }
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t check_scales(const struct lt_product *product)
{
    const struct lt_operation *operation = &product->operation;
    const uint64_t *pointers = operation->pointers;
    const int32_t *modes = operation->scale_modes;
    bool has_fp8 = is_fp8(product->layouts[LT_A].type),
         gives_fp8 = is_fp8(product->layouts[LT_D].type);
    if ((!has_fp8 && (pointers[LT_A_SCALE] || pointers[LT_B_SCALE] || pointers[LT_C_SCALE] ||
                      operation->fast_accumulation)) ||
        (!gives_fp8 && (pointers[LT_D_SCALE] || pointers[LT_D_AMAX])) ||
        (!is_fp8(operation->aux_type) && (pointers[LT_AUX_SCALE] || pointers[LT_AUX_AMAX])) ||
        (pointers[LT_D_OUT_SCALE] && !modes[LT_D_OUT_SCALE]))
        return CUBLAS_STATUS_INVALID_VALUE;
    for (int i = 0; i < LT_SCALES; i++) {
        if (modes[i] && !pointers[i])
            return CUBLAS_STATUS_INVALID_VALUE;
        if (modes[i] && (i > LT_B_SCALE || modes[i] != CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F))
            return lacking("scales for blocks");
    }
    if (modes[LT_A_SCALE] != modes[LT_B_SCALE] || (modes[LT_A_SCALE] && gives_fp8))
        return CUBLAS_STATUS_INVALID_VALUE;
    return modes[LT_A_SCALE] && product->layouts[LT_D].batch_count > 1
               ? lacking("vectors of scales in a batch")
               : CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t check_bias(const struct lt_product *product)
{
    struct lt_product by_default = *product;
    by_default.operation.bias_type = LT_DEFAULT_TYPE;
    int32_t type = lt_bias_type(product), d = product->layouts[LT_D].type;
    if (type != lt_bias_type(&by_default))
        return is_fp8(product->layouts[LT_A].type) ? lacking("a bias of that type")
                                                   : CUBLAS_STATUS_INVALID_VALUE;
    if (product->operation.pointers[LT_BIAS] % type_size(type))
        return d == CUDA_R_8I ? lacking("a bias that is not aligned") : CUBLAS_STATUS_INVALID_VALUE;
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t check_aux(const struct lt_product *product)
{
    const struct lt_operation *operation = &product->operation;
    int32_t type = operation->aux_type, c = product->layouts[LT_C].type,
            d = product->layouts[LT_D].type;
    bool is_mask = operation->epilogue & LT_WITH_MASK;
    bool has_type =
        type == LT_DEFAULT_TYPE || (!is_mask && (type == c || (type == d && c == CUDA_R_16F)));
    if (!has_type || operation->aux_leading < (int64_t)product->layouts[LT_D].rows ||
        (is_mask && operation->aux_leading % 128))
        return CUBLAS_STATUS_INVALID_VALUE;
    if (operation->aux_leading > INT32_MAX || (is_mask && operation->aux_stride % 8))
        return lacking("such steps in its auxiliary matrix");
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t check_epilogue(const struct lt_product *product)
{
    const struct lt_layout *d = &product->layouts[LT_D];
    int32_t epilogue = product->operation.epilogue, input = product->layouts[LT_A].type;
    if (!(epilogue & ~CUBLASLT_EPILOGUE_DEFAULT))
        return CUBLAS_STATUS_SUCCESS;
    cublasStatus_t status = epilogue & LT_WITH_AUX ? check_aux(product) : CUBLAS_STATUS_SUCCESS;
    if (status)
        return status;
    if ((d->order != CUBLASLT_ORDER_COL && epilogue & (LT_WITH_BIAS | LT_WITH_AUX)) ||
        d->batch_mode || lt_is_complex(d->type) || d->type == CUDA_R_32I)
        return lacking("an epilogue on such a result");
    if ((epilogue & LT_BIAS_GRADIENT && is_fp8(input)) ||
        (epilogue & CUBLASLT_EPILOGUE_BGRADA &&
         (runs_along_depth(product, LT_A) || input == CUDA_R_8I)) ||
        (epilogue & CUBLASLT_EPILOGUE_BGRADB &&
         (runs_along_depth(product, LT_B) || input == CUDA_R_8I)))
        return lacking("that gradient of such an operand");
    return epilogue & LT_WITH_BIAS ? check_bias(product) : CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t check_modes(const struct lt_product *product)
{
    const struct lt_operation *operation = &product->operation;
    const struct lt_layout *d = &product->layouts[LT_D];
    if (operation->fill_mode != CUBLAS_FILL_MODE_FULL && d->rows != d->columns)
        return CUBLAS_STATUS_INVALID_VALUE;
    if (operation->fill_mode != CUBLAS_FILL_MODE_FULL || operation->transposes[LT_C] != CUBLAS_OP_N)
        return lacking("a triangle as its result, or C transposed");
    if (operation->pointer_mode > CUBLASLT_POINTER_MODE_DEVICE &&
        (d->type != CUDA_R_8I || d->order != CUBLASLT_ORDER_COL || d->batch_mode ||
         (operation->alpha_stride && !lt_beta_is_on_host(operation->pointer_mode))))
        return lacking("a vector for alpha, unless it gives bytes in column order");
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t check_types(const struct lt_types *types)
{
    if (matmul_has_types(types))
        return CUBLAS_STATUS_SUCCESS;
    /* The scale type, B's and C's follow from the others. */
    struct lt_types mended = *types;
    if (!is_fp8(types->operands[LT_A])) {
        mended.operands[LT_B] = types->operands[LT_A];
        mended.operands[LT_C] = types->operands[LT_D];
    }
    for (mended.scale = CUDA_R_32F; mended.scale <= CUDA_R_32I; mended.scale++)
        if (matmul_has_types(&mended))
            return CUBLAS_STATUS_INVALID_VALUE;
    return lacking("these types");
}

cublasStatus_t matmul_describe(struct lt_product *product, cublasLtHandle_t handle,
                               cublasLtMatmulDesc_t operation, cublasLtMatrixLayout_t a,
                               cublasLtMatrixLayout_t b, cublasLtMatrixLayout_t c,
                               cublasLtMatrixLayout_t d)
{
    *product = (struct lt_product){.operation = *(const struct lt_operation *)operation};
    if (product->operation.emulation)
        product->emulation = *(const struct lt_emulation *)product->operation.emulation;
    const void *layouts[] = {a, b, c, d};
    for (int i = 0; i < LT_OPERANDS; i++)
        product->layouts[i] = *(const struct lt_layout *)layouts[i];
    struct lt_types types = lt_types_of(product);
    cublasStatus_t status = matmul_check_handle(handle);
    if (!status)
        status = lt_unknown_in_product(product).status;
    if (!status)
        status = check_shapes(product);
    if (!status)
        status = check_types(&types);
    if (!status)
        status = check_scales(product);
    if (!status)
        status = check_modes(product);
    if (!status)
        status = check_epilogue(product);
    return status ? status : check_steps(product, &types);
}

struct lt_algorithm matmul_algorithm(const struct lt_types *types)
{
    return (struct lt_algorithm){.mark = LT_ALGORITHM_MARK, .types = *types, .splits = 1};
}

cublasStatus_t matmul_check_algorithm(const struct lt_product *product,
                                      const cublasLtMatmulAlgo_t *given)
{
    struct lt_types types = lt_types_of(product);
    struct lt_algorithm algorithm, only = matmul_algorithm(&types);
    memcpy(&algorithm, given, sizeof algorithm);
    if (memcmp(&algorithm.types, &types, sizeof types) != 0)
        return CUBLAS_STATUS_INVALID_VALUE;
    /* Programs also say 0 for a sum that is not split. */
    algorithm.splits += !algorithm.splits;
    return memcmp(&algorithm, &only, sizeof only) ? lacking("such an algorithm")
                                                  : CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t check_pointers(const struct matmul *matmul,
                                     const void *const operands[LT_OPERANDS])
{
    const struct lt_product *product = &matmul->product;
    const struct lt_layout *c = &product->layouts[LT_C], *d = &product->layouts[LT_D];
    const uint64_t *pointers = product->operation.pointers;
    int32_t epilogue = product->operation.epilogue;
    bool has_factors = lt_depth(product) && !scalar_is_known_zero(&matmul->alpha);
    if (!operands[LT_D] || (has_factors && !(operands[LT_A] && operands[LT_B])) ||
        (!operands[LT_C] && !scalar_is_known_zero(&matmul->beta)) ||
        (operands[LT_C] == operands[LT_D] && (c->leading != d->leading || c->type != d->type)) ||
        !pointers[LT_BIAS] != !(epilogue & LT_WITH_BIAS))
        return CUBLAS_STATUS_INVALID_VALUE;
    if (epilogue & LT_WITH_AUX && !pointers[LT_AUX])
        return lacking("such an epilogue and no auxiliary matrix");
    struct lt_types types = lt_types_of(product);
    for (int i = 0; i < LT_OPERANDS; i++)
        if ((uintptr_t)operands[i] % (d->batch_mode ? sizeof(void *) : matmul_alignment(&types, i)))
            return lacking("an operand that is not aligned");
    for (int i = 0; i < LT_SCALES; i++)
        if (pointers[i] % 16)
            return lacking("a scale that is not aligned to 16 bytes");
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                              const void *alpha, const void *a, cublasLtMatrixLayout_t a_layout,
                              const void *b, cublasLtMatrixLayout_t b_layout, const void *beta,
                              const void *c, cublasLtMatrixLayout_t c_layout, void *d,
                              cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t *algorithm, void *workspace,
                              size_t workspace_size, cudaStream_t stream)
{
    if ((!workspace && workspace_size) || (uintptr_t)workspace % LT_FULL_ALIGNMENT)
        return CUBLAS_STATUS_INVALID_VALUE;
    struct matmul matmul = {.operands = {a, b, c, d}};
    struct lt_product *product = &matmul.product;
    cublasStatus_t status =
        matmul_describe(product, handle, operation, a_layout, b_layout, c_layout, d_layout);
    if (status)
        return status;
    const struct element *scale = format_find(product->operation.scale_type);
    int32_t mode = product->operation.pointer_mode;
    struct blas on_host = {stream, CUBLAS_POINTER_MODE_HOST},
                on_device = {stream, CUBLAS_POINTER_MODE_DEVICE};
    matmul.beta.element = scale;
    if (!scalar_take(lt_alpha_is_on_host(mode) ? &on_host : &on_device, scale, alpha,
                     &matmul.alpha) ||
        (mode != CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_ZERO &&
         !scalar_take(lt_beta_is_on_host(mode) ? &on_host : &on_device, scale, beta, &matmul.beta)))
        return CUBLAS_STATUS_INVALID_VALUE;
    if ((status = check_pointers(&matmul, matmul.operands)))
        return status;
    if (algorithm && matmul_check_algorithm(product, algorithm))
        return CUBLAS_STATUS_NOT_SUPPORTED;
    return blas_submit(&on_host, matmul_command(&matmul));
}
