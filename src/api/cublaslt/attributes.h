/* Where each attribute lies in its descriptor, and what it holds until it is set. */
#pragma once

#include <stddef.h>
#include <string.h>

#include "api/cublaslt/descriptors.h"

enum lt_kind {
    LT_OPERATION,
    LT_LAYOUT,
    LT_EMULATION,
    LT_PREFERENCE,
    LT_TRANSFORMATION,
    LT_ALGORITHM,
};

struct lt_attribute {
    const char *name;
    enum lt_kind kind;
    int number;
    uint8_t offset, size;
};

#define LT_ROW(kind, type, name, member)                                                   \
    {                                                                                      \
#name, kind, name, offsetof(struct type, member), sizeof((struct type *)0)->member \
    }
#define LT_OF_OPERATION(name, member) \
    LT_ROW(LT_OPERATION, lt_operation, CUBLASLT_MATMUL_DESC_##name, member)
#define LT_OF_LAYOUT(name, member) \
    LT_ROW(LT_LAYOUT, lt_layout, CUBLASLT_MATRIX_LAYOUT_##name, member)
#define LT_OF_EMULATION(name, member) \
    LT_ROW(LT_EMULATION, lt_emulation, CUBLASLT_EMULATION_DESC_##name, member)
#define LT_OF_PREFERENCE(name, member) \
    LT_ROW(LT_PREFERENCE, lt_preference, CUBLASLT_MATMUL_PREF_##name, member)
#define LT_OF_TRANSFORMATION(name, member) \
    LT_ROW(LT_TRANSFORMATION, lt_transformation, CUBLASLT_MATRIX_TRANSFORM_DESC_##name, member)
#define LT_OF_ALGORITHM(name, member) \
    LT_ROW(LT_ALGORITHM, lt_algorithm, CUBLASLT_ALGO_CONFIG_##name, member)

/* Both ends name an attribute by its place here, so a change raises the description's version. */
static const struct lt_attribute lt_attributes[] = {
    LT_OF_OPERATION(COMPUTE_TYPE, compute_type),
    LT_OF_OPERATION(SCALE_TYPE, scale_type),
    LT_OF_OPERATION(POINTER_MODE, pointer_mode),
    LT_OF_OPERATION(TRANSA, transposes[LT_A]),
    LT_OF_OPERATION(TRANSB, transposes[LT_B]),
    LT_OF_OPERATION(TRANSC, transposes[LT_C]),
    LT_OF_OPERATION(FILL_MODE, fill_mode),
    LT_OF_OPERATION(EPILOGUE, epilogue),
    LT_OF_OPERATION(BIAS_POINTER, pointers[LT_BIAS]),
    LT_OF_OPERATION(BIAS_BATCH_STRIDE, bias_stride),
    LT_OF_OPERATION(BIAS_DATA_TYPE, bias_type),
    LT_OF_OPERATION(EPILOGUE_AUX_POINTER, pointers[LT_AUX]),
    LT_OF_OPERATION(EPILOGUE_AUX_LD, aux_leading),
    LT_OF_OPERATION(EPILOGUE_AUX_BATCH_STRIDE, aux_stride),
    LT_OF_OPERATION(EPILOGUE_AUX_DATA_TYPE, aux_type),
    LT_OF_OPERATION(EPILOGUE_AUX_SCALE_POINTER, pointers[LT_AUX_SCALE]),
    LT_OF_OPERATION(EPILOGUE_AUX_SCALE_MODE, scale_modes[LT_AUX_SCALE]),
    LT_OF_OPERATION(EPILOGUE_AUX_AMAX_POINTER, pointers[LT_AUX_AMAX]),
    LT_OF_OPERATION(ALPHA_VECTOR_BATCH_STRIDE, alpha_stride),
    LT_OF_OPERATION(SM_COUNT_TARGET, multiprocessors),
    LT_OF_OPERATION(FAST_ACCUM, fast_accumulation),
    LT_OF_OPERATION(AMAX_D_POINTER, pointers[LT_D_AMAX]),
    LT_OF_OPERATION(A_SCALE_POINTER, pointers[LT_A_SCALE]),
    LT_OF_OPERATION(B_SCALE_POINTER, pointers[LT_B_SCALE]),
    LT_OF_OPERATION(C_SCALE_POINTER, pointers[LT_C_SCALE]),
    LT_OF_OPERATION(D_SCALE_POINTER, pointers[LT_D_SCALE]),
    LT_OF_OPERATION(D_OUT_SCALE_POINTER, pointers[LT_D_OUT_SCALE]),
    LT_OF_OPERATION(A_SCALE_MODE, scale_modes[LT_A_SCALE]),
    LT_OF_OPERATION(B_SCALE_MODE, scale_modes[LT_B_SCALE]),
    LT_OF_OPERATION(C_SCALE_MODE, scale_modes[LT_C_SCALE]),
    LT_OF_OPERATION(D_SCALE_MODE, scale_modes[LT_D_SCALE]),
    LT_OF_OPERATION(D_OUT_SCALE_MODE, scale_modes[LT_D_OUT_SCALE]),
    LT_OF_OPERATION(EMULATION_DESCRIPTOR, emulation),

    LT_OF_LAYOUT(TYPE, type),
    LT_OF_LAYOUT(ORDER, order),
    LT_OF_LAYOUT(ROWS, rows),
    LT_OF_LAYOUT(COLS, columns),
    LT_OF_LAYOUT(LD, leading),
    LT_OF_LAYOUT(BATCH_COUNT, batch_count),
    LT_OF_LAYOUT(STRIDED_BATCH_OFFSET, stride),
    LT_OF_LAYOUT(PLANE_OFFSET, plane_offset),
    LT_OF_LAYOUT(BATCH_MODE, batch_mode),

    LT_OF_PREFERENCE(SEARCH_MODE, search_mode),
    LT_OF_PREFERENCE(MAX_WORKSPACE_BYTES, workspace_size),
    LT_OF_PREFERENCE(REDUCTION_SCHEME_MASK, reductions),
    LT_OF_PREFERENCE(MIN_ALIGNMENT_A_BYTES, alignments[LT_A]),
    LT_OF_PREFERENCE(MIN_ALIGNMENT_B_BYTES, alignments[LT_B]),
    LT_OF_PREFERENCE(MIN_ALIGNMENT_C_BYTES, alignments[LT_C]),
    LT_OF_PREFERENCE(MIN_ALIGNMENT_D_BYTES, alignments[LT_D]),
    LT_OF_PREFERENCE(MAX_WAVES_COUNT, most_waves),
    LT_OF_PREFERENCE(IMPL_MASK, implementations),

    LT_OF_EMULATION(STRATEGY, strategy),
    LT_OF_EMULATION(SPECIAL_VALUES_SUPPORT, special_values),
    LT_OF_EMULATION(FIXEDPOINT_MANTISSA_CONTROL, mantissa_control),
    LT_OF_EMULATION(FIXEDPOINT_MAX_MANTISSA_BIT_COUNT, most_mantissa_bits),
    LT_OF_EMULATION(FIXEDPOINT_MANTISSA_BIT_OFFSET, mantissa_offset),
    LT_OF_EMULATION(FIXEDPOINT_MANTISSA_BIT_COUNT_POINTER, mantissa_bits),

    LT_OF_TRANSFORMATION(SCALE_TYPE, scale_type),
    LT_OF_TRANSFORMATION(POINTER_MODE, pointer_mode),
    LT_OF_TRANSFORMATION(TRANSA, transposes[LT_A]),
    LT_OF_TRANSFORMATION(TRANSB, transposes[LT_B]),

    LT_OF_ALGORITHM(ID, id),
    LT_OF_ALGORITHM(TILE_ID, tile),
    LT_OF_ALGORITHM(SPLITK_NUM, splits),
    LT_OF_ALGORITHM(REDUCTION_SCHEME, reduction),
    LT_OF_ALGORITHM(CTA_SWIZZLING, swizzling),
    LT_OF_ALGORITHM(CUSTOM_OPTION, option),
    LT_OF_ALGORITHM(STAGES_ID, stages),
    LT_OF_ALGORITHM(INNER_SHAPE_ID, inner_shape),
    LT_OF_ALGORITHM(CLUSTER_SHAPE_ID, cluster_shape),
};

#define LT_ATTRIBUTES_END (lt_attributes + COUNT_OF(lt_attributes))

static inline struct lt_operation lt_new_operation(int32_t compute_type, int32_t scale_type)
{
    return (struct lt_operation){.compute_type = compute_type,
                                 .scale_type = scale_type,
                                 .fill_mode = CUBLAS_FILL_MODE_FULL,
                                 .epilogue = CUBLASLT_EPILOGUE_DEFAULT,
                                 .aux_type = LT_DEFAULT_TYPE,
                                 .bias_type = LT_DEFAULT_TYPE};
}

static inline struct lt_layout lt_new_layout(int32_t type, uint64_t rows, uint64_t columns,
                                             int64_t leading)
{
    return (struct lt_layout){
        .type = type, .rows = rows, .columns = columns, .leading = leading, .batch_count = 1};
}

static inline struct lt_emulation lt_new_emulation(void)
{
    return (struct lt_emulation){.special_values = CUDA_EMULATION_SPECIAL_VALUES_SUPPORT_DEFAULT};
}

static inline struct lt_preference lt_new_preference(void)
{
    return (struct lt_preference){
        .implementations = UINT64_MAX,
        .reductions = CUBLASLT_REDUCTION_SCHEME_MASK,
        .alignments = {LT_FULL_ALIGNMENT, LT_FULL_ALIGNMENT, LT_FULL_ALIGNMENT, LT_FULL_ALIGNMENT}};
}

/* NULL if there is none. */
static inline const struct lt_attribute *lt_attribute_find(enum lt_kind kind, int number)
{
    for (const struct lt_attribute *each = lt_attributes; each < LT_ATTRIBUTES_END; each++)
        if (each->kind == kind && each->number == number)
            return each;
    return NULL;
}

/* These two take the arguments of cuBLASLt's own, and give its statuses. Nothing checks a value. */
static inline cublasStatus_t lt_attribute_set(const struct lt_attribute *attribute,
                                              void *descriptor, const void *value, size_t size)
{
    if (!attribute || !descriptor || !value || size != attribute->size ||
        (attribute->kind == LT_ALGORITHM && attribute->number == CUBLASLT_ALGO_CONFIG_ID))
        return CUBLAS_STATUS_INVALID_VALUE;
    memcpy((char *)descriptor + attribute->offset, value, size);
    return CUBLAS_STATUS_SUCCESS;
}

static inline cublasStatus_t lt_attribute_get(const struct lt_attribute *attribute,
                                              const void *descriptor, void *value, size_t size,
                                              size_t *written)
{
    if (!attribute || !descriptor || (size ? !value || size != attribute->size : !written))
        return CUBLAS_STATUS_INVALID_VALUE;
    if (size)
        memcpy(value, (const char *)descriptor + attribute->offset, size);
    if (written)
        *written = attribute->size;
    return CUBLAS_STATUS_SUCCESS;
}

/* Copies a new descriptor into the caller's room. */
static inline cublasStatus_t lt_descriptor_init(void *room, size_t room_size, const void *fresh,
                                                size_t size)
{
    if (!room)
        return CUBLAS_STATUS_INVALID_VALUE;
    if (room_size < size)
        return CUBLAS_STATUS_ALLOC_FAILED;
    memcpy(room, fresh, size);
    return CUBLAS_STATUS_SUCCESS;
}
