/* C = alpha op(A) + beta op(B), from one order and type to another. */
#include "softgpu/cublaslt/layout.h"
#include "softgpu/cublaslt/matmul.h"
#include "softgpu/driver/core/log.h"

struct transform_command {
    struct command command;
    struct lt_transform transform;
    const void *operands[LT_C + 1]; /* an input may be NULL */
    struct scalar scalars[LT_B + 1];
};

static void transform_member(const struct transform_command *command, struct context *context,
                             const double complex *scalars, uint64_t index)
{
    const struct lt_layout *layouts = command->transform.layouts, *c = &layouts[LT_C];
    const struct element *elements[LT_C + 1] = {0};
    uint8_t *bytes[LT_C + 1] = {0};
    for (int i = LT_A; i <= LT_C; i++) {
        if (i < LT_C && scalars[i] == 0)
            continue;
        struct matrices matrices = layout_matrices(&layouts[i], command->operands[i]);
        elements[i] = matrices.element;
        if (!(bytes[i] = matrices_reach(context, &matrices, index, i == LT_C)))
            return;
    }
    for (size_t column = 0; column < c->columns && !context->stopped; column++)
        for (size_t row = 0; row < c->rows; row++) {
            double complex sum = 0;
            for (int i = LT_A; i <= LT_B; i++) {
                int32_t transpose = command->transform.transformation.transposes[i];
                if (!bytes[i])
                    continue;
                size_t place = transpose ? layout_place(&layouts[i], column, row)
                                         : layout_place(&layouts[i], row, column);
                double complex value =
                    element_get(elements[i], bytes[i] + place * elements[i]->size);
                sum += scalars[i] * (transpose == CUBLAS_OP_C ? conj(value) : value);
            }
            element_put(elements[LT_C],
                        bytes[LT_C] + layout_place(c, row, column) * elements[LT_C]->size, sum);
        }
}

static void run_transform(const struct command *base, struct context *context)
{
    const struct transform_command *command = (const struct transform_command *)base;
    const struct lt_layout *c = &command->transform.layouts[LT_C];
    double complex scalars[LT_B + 1] = {0};
    for (int i = LT_A; i <= LT_B; i++)
        if (command->operands[i] && !scalar_read(context, &command->scalars[i], &scalars[i]))
            return;
    for (int index = 0; c->rows && c->columns && index < c->batch_count && !context->stopped;
         index++)
        transform_member(command, context, scalars, index);
}

static bool has_types(int32_t scale, int32_t input, int32_t output)
{
    bool is_integer = input == CUDA_R_8I || input == CUDA_R_32I;
    if (scale == CUDA_R_32I || is_integer)
        return is_integer && input == output && (scale == CUDA_R_32I || scale == CUDA_R_32F);
    if (scale != CUDA_R_32F)
        return input == scale && output == scale &&
               (scale == CUDA_R_16F || scale == CUDA_R_16BF || scale == CUDA_R_64F ||
                scale == CUDA_C_32F || scale == CUDA_C_64F);
    int32_t other = input == CUDA_R_32F ? output : input;
    return (other == CUDA_R_32F || other == CUDA_R_16F || other == CUDA_R_16BF) &&
           (output == other || output == CUDA_R_32F);
}

static cublasStatus_t check_operand(const struct transform_command *command,
                                    enum lt_operand operand)
{
    const struct lt_transformation *transformation = &command->transform.transformation;
    const struct lt_layout *layout = &command->transform.layouts[operand];
    const struct lt_layout *c = &command->transform.layouts[LT_C];
    bool is_turned = operand < LT_C && transformation->transposes[operand] != CUBLAS_OP_N;
    if (layout->rows != (is_turned ? c->columns : c->rows) ||
        layout->columns != (is_turned ? c->rows : c->columns))
        return CUBLAS_STATUS_INVALID_VALUE;
    bool is_in_place = operand < LT_C && command->operands[operand] == command->operands[LT_C];
    bool is_integer = layout->type == CUDA_R_8I || layout->type == CUDA_R_32I;
    if (has_types(transformation->scale_type, layout->type, c->type) && layout_is_small(layout) &&
        !layout->plane_offset && layout->order != CUBLASLT_ORDER_COL4_4R2_8C &&
        (is_plain_order(layout) || is_integer) &&
        !(is_in_place && (is_turned || layout->type != c->type || layout->order != c->order ||
                          layout->leading != c->leading)))
        return CUBLAS_STATUS_SUCCESS;
    refuse(CUDA_ERROR_NOT_SUPPORTED, "the software device's cuBLASLt has no transform of such a "
                                     "matrix. Use another type or order");
    return CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t cublasLtMatrixTransform(cublasLtHandle_t handle,
                                       cublasLtMatrixTransformDesc_t transformation,
                                       const void *alpha, const void *a,
                                       cublasLtMatrixLayout_t a_layout, const void *beta,
                                       const void *b, cublasLtMatrixLayout_t b_layout, void *c,
                                       cublasLtMatrixLayout_t c_layout, cudaStream_t stream)
{
    struct transform_command given = {.operands = {a, b, c}};
    struct lt_transform *transform = &given.transform;
    transform->transformation = *(const struct lt_transformation *)transformation;
    const void *layouts[] = {a ? a_layout : c_layout, b ? b_layout : c_layout, c_layout};
    for (int i = LT_A; i <= LT_C; i++)
        transform->layouts[i] = *(const struct lt_layout *)layouts[i];
    cublasStatus_t status = c ? matmul_check_handle(handle) : CUBLAS_STATUS_INVALID_VALUE;
    if (!status)
        status = lt_unknown_in_transform(transform).status;
    for (int i = LT_A; i <= LT_C && !status; i++)
        status = given.operands[i] ? check_operand(&given, i) : status;
    if (status)
        return status;
    if (a && b && transform->layouts[LT_A].type != transform->layouts[LT_B].type)
        return CUBLAS_STATUS_NOT_SUPPORTED;
    struct blas settings = {stream, (cublasPointerMode_t)transform->transformation.pointer_mode};
    const struct element *scale = format_find(transform->transformation.scale_type);
    if (!scalar_take(&settings, scale, alpha, &given.scalars[LT_A]) ||
        !scalar_take(&settings, scale, beta, &given.scalars[LT_B]))
        return CUBLAS_STATUS_INVALID_VALUE;
    struct transform_command *command =
        command_create(COMMAND_KERNEL, sizeof *command, run_transform);
    if (command) {
        given.command = command->command;
        *command = given;
    }
    return blas_submit(&settings, (struct command *)command);
}
