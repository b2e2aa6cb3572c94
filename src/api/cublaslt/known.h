/*
 * The values whose meaning vgpu knows. A newer cuBLASLt may give another one a meaning in which it
 * reads more, or reads on the host, so the worker passes none on. The guest says which it was.
 */
#pragma once

#include "api/cublaslt/spans.h"

/* A status of 0 if all is known. Otherwise it is the one that cuBLASLt gives for nonsense there. */
struct lt_unknown {
    cublasStatus_t status;
    const char *what;
    int32_t value;
};

static inline void lt_require(struct lt_unknown *first, bool is_known, cublasStatus_t status,
                              const char *what, int32_t value)
{
    if (!is_known && !first->status)
        *first = (struct lt_unknown){status, what, value};
}

static inline void lt_require_at_most(struct lt_unknown *first, int32_t value, int32_t last,
                                      cublasStatus_t status, const char *what)
{
    lt_require(first, value >= 0 && value <= last, status, what, value);
}

static inline bool lt_is_epilogue(int32_t epilogue)
{
    /* cuBLASLt overlooks the default's bit. */
    switch (epilogue & ~CUBLASLT_EPILOGUE_DEFAULT) {
    case 0:
    case CUBLASLT_EPILOGUE_BIAS:
    case CUBLASLT_EPILOGUE_RELU:
    case CUBLASLT_EPILOGUE_RELU_BIAS:
    case CUBLASLT_EPILOGUE_RELU_AUX:
    case CUBLASLT_EPILOGUE_RELU_AUX_BIAS:
    case CUBLASLT_EPILOGUE_DRELU:
    case CUBLASLT_EPILOGUE_DRELU_BGRAD:
    case CUBLASLT_EPILOGUE_GELU:
    case CUBLASLT_EPILOGUE_GELU_BIAS:
    case CUBLASLT_EPILOGUE_GELU_AUX:
    case CUBLASLT_EPILOGUE_GELU_AUX_BIAS:
    case CUBLASLT_EPILOGUE_DGELU:
    case CUBLASLT_EPILOGUE_DGELU_BGRAD:
    case CUBLASLT_EPILOGUE_BGRADA:
    case CUBLASLT_EPILOGUE_BGRADB:
        return true;
    default:
        return false;
    }
}

static inline bool lt_is_complex(int32_t type)
{
    return type == CUDA_C_8I || type == CUDA_C_16F || type == CUDA_C_16BF || type == CUDA_C_32F ||
           type == CUDA_C_64F;
}

static inline struct lt_unknown lt_unknown_in_types(const struct lt_types *types)
{
    struct lt_unknown first = {0};
    lt_require_at_most(&first, types->compute, CUBLAS_COMPUTE_64F_EMULATED_FIXEDPOINT,
                       CUBLAS_STATUS_NOT_SUPPORTED, "compute type");
    lt_require(&first, type_size(types->scale), CUBLAS_STATUS_INVALID_VALUE, "scale type",
               types->scale);
    for (int i = 0; i < LT_OPERANDS; i++)
        lt_require(&first, lt_bits(types->operands[i]), CUBLAS_STATUS_NOT_SUPPORTED, "data type",
                   types->operands[i]);
    return first;
}

static inline void lt_require_layout(struct lt_unknown *first, const struct lt_layout *layout,
                                     int32_t last_batch_mode)
{
    const cublasStatus_t status = CUBLAS_STATUS_NOT_SUPPORTED;
    lt_require(first, lt_bits(layout->type), status, "data type", layout->type);
    lt_require_at_most(first, layout->order, CUBLASLT_ORDER_COL32_2R_4R4, status, "order");
    lt_require_at_most(first, layout->batch_mode, last_batch_mode, status, "batch mode");
    lt_require(first, layout->batch_count >= 0, CUBLAS_STATUS_INVALID_VALUE, "batch count",
               layout->batch_count);
    if (!layout->plane_offset)
        return;
    lt_require(first, lt_is_complex(layout->type), status, "planar data type", layout->type);
    lt_require(first, !layout->batch_mode, status, "planar batch mode", layout->batch_mode);
}

static inline void lt_require_transposes(struct lt_unknown *first, const int32_t *transposes,
                                         size_t count)
{
    for (size_t i = 0; i < count; i++)
        lt_require_at_most(first, transposes[i], CUBLAS_OP_C, CUBLAS_STATUS_INVALID_VALUE,
                           "operation");
}

static inline struct lt_unknown lt_unknown_in_product(const struct lt_product *product)
{
    const struct lt_operation *operation = &product->operation;
    const cublasStatus_t invalid = CUBLAS_STATUS_INVALID_VALUE;
    struct lt_types types = lt_types_of(product);
    struct lt_unknown first = lt_unknown_in_types(&types);
    lt_require_at_most(&first, operation->pointer_mode,
                       CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST, invalid,
                       "pointer mode");
    lt_require_transposes(&first, operation->transposes, COUNT_OF(operation->transposes));
    lt_require_at_most(&first, operation->fill_mode, CUBLAS_FILL_MODE_FULL, invalid, "fill mode");
    lt_require(&first, lt_is_epilogue(operation->epilogue), CUBLAS_STATUS_NOT_SUPPORTED, "epilogue",
               operation->epilogue);
    lt_require(&first, lt_bits(lt_bias_type(product)), invalid, "bias type", operation->bias_type);
    lt_require(&first, lt_bits(lt_aux_type(product)), invalid, "auxiliary type",
               operation->aux_type);
    for (int i = 0; i < LT_SCALES; i++)
        lt_require_at_most(&first, operation->scale_modes[i],
                           CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F, invalid, "scale mode");
    for (int i = 0; i < LT_OPERANDS; i++)
        lt_require_layout(&first, &product->layouts[i], CUBLASLT_BATCH_MODE_POINTER_ARRAY);
    return first;
}

/* cuBLASLt takes the vector modes here too, and then reads their device pointers on the host. */
static inline struct lt_unknown lt_unknown_in_transform(const struct lt_transform *transform)
{
    const struct lt_transformation *transformation = &transform->transformation;
    struct lt_unknown first = {0};
    lt_require(&first, type_size(transformation->scale_type), CUBLAS_STATUS_NOT_SUPPORTED,
               "scale type", transformation->scale_type);
    lt_require_at_most(&first, transformation->pointer_mode, CUBLASLT_POINTER_MODE_DEVICE,
                       CUBLAS_STATUS_NOT_SUPPORTED, "pointer mode");
    lt_require_transposes(&first, transformation->transposes, COUNT_OF(transformation->transposes));
    for (size_t i = 0; i < COUNT_OF(transform->layouts); i++)
        lt_require_layout(&first, &transform->layouts[i], CUBLASLT_BATCH_MODE_STRIDED);
    return first;
}
