/* The bytes that a product or a transform may touch through each of its pointers. */
#pragma once

#include "api/cublas/types.h"
#include "api/cublaslt/descriptors.h"
#include "protocol/span.h"

/* 0 for a type that is not known. */
static inline unsigned lt_bits(int32_t type)
{
    return type == CUDA_R_4F_E2M1 ? 4 : 8 * type_size(type);
}

static inline bool lt_is_narrow_float(int32_t type)
{
    return type == CUDA_R_8F_E4M3 || type == CUDA_R_8F_E5M2 || type == CUDA_R_4F_E2M1;
}

static inline int32_t lt_bias_type(const struct lt_product *product)
{
    if (product->operation.bias_type != LT_DEFAULT_TYPE)
        return product->operation.bias_type;
    if (lt_is_narrow_float(product->layouts[LT_A].type))
        return product->layouts[LT_C].type == CUDA_R_16F ? CUDA_R_16F : CUDA_R_16BF;
    return product->layouts[LT_D].type == CUDA_R_8I ? CUDA_R_32F : product->layouts[LT_D].type;
}

static inline int32_t lt_aux_type(const struct lt_product *product)
{
    int32_t type = product->operation.aux_type;
    return type == LT_DEFAULT_TYPE ? product->layouts[LT_D].type : type;
}

static inline wide lt_groups(wide count, unsigned each)
{
    return (count + each - 1) / each;
}

static inline struct span lt_in_bytes(struct span elements, unsigned bits)
{
    /* One that has saturated stays so. */
    if (elements.start == -SPAN_LIMIT || elements.end == SPAN_LIMIT)
        return elements;
    elements.start = span_bound(-lt_groups(-(wide)elements.start * bits, 8));
    elements.end = span_bound(lt_groups((wide)elements.end * bits, 8));
    return elements;
}

/* The library does not always see that the counts agree, or that they are positive. */
static inline wide lt_batch(const struct lt_layout *layouts, int count)
{
    int32_t most = 1;
    for (int i = 0; i < count; i++)
        most = layouts[i].batch_count > most ? layouts[i].batch_count : most;
    return most;
}

static inline struct span lt_matrix_elements(const struct lt_layout *layout)
{
    wide rows = layout->rows, columns = layout->columns;
    if (layout->order == CUBLASLT_ORDER_COL)
        return span_repeat(span_of(rows), columns, layout->leading);
    if (layout->order == CUBLASLT_ORDER_ROW)
        return span_repeat(span_of(columns), rows, layout->leading);
    unsigned tile_rows = layout->order == CUBLASLT_ORDER_COL32         ? 1
                         : layout->order == CUBLASLT_ORDER_COL4_4R2_8C ? 8
                                                                       : 32;
    return span_repeat(span_of(lt_groups(rows, tile_rows) * tile_rows * 32), lt_groups(columns, 32),
                       layout->leading);
}

/* Of one plane, if it has two. */
static inline struct span lt_matrices_bytes(const struct lt_layout *layout, wide batch, wide stride)
{
    if (layout->batch_mode == CUBLASLT_BATCH_MODE_POINTER_ARRAY)
        return span_of(batch * 8);
    return lt_in_bytes(span_repeat(lt_matrix_elements(layout), batch, stride),
                       lt_bits(layout->type) / (layout->plane_offset ? 2 : 1));
}

static inline struct span lt_operand_bytes(const struct lt_product *product, int operand)
{
    const struct lt_layout *layout = &product->layouts[operand];
    return lt_matrices_bytes(layout, lt_batch(product->layouts, LT_OPERANDS), layout->stride);
}

/*
 * Unlike a product, a transform counts a planar batch's stride in whole complex numbers. It also
 * copies and clears a whole byte for each element of 4 bits.
 */
static inline struct span lt_transformed_bytes(const struct lt_transform *transform, int operand)
{
    struct lt_layout layout = transform->layouts[operand];
    if (layout.type == CUDA_R_4F_E2M1)
        layout.type = CUDA_R_8U;
    return lt_matrices_bytes(&layout, lt_batch(transform->layouts, LT_C + 1),
                             (wide)layout.stride * (layout.plane_offset ? 2 : 1));
}

static inline struct span lt_transform_scalar_bytes(const struct lt_transform *transform)
{
    return span_of(type_size(transform->transformation.scale_type));
}

static inline struct span lt_batch_bytes(const struct lt_product *product, struct span each,
                                         wide stride, unsigned bits)
{
    return lt_in_bytes(span_repeat(each, lt_batch(product->layouts, LT_OPERANDS), stride), bits);
}

static inline struct span lt_beta_bytes(const struct lt_product *product)
{
    bool is_vector = product->operation.pointer_mode == CUBLASLT_POINTER_MODE_DEVICE_VECTOR;
    return lt_in_bytes(span_of(is_vector ? product->layouts[LT_D].rows : 1),
                       lt_bits(product->operation.scale_type));
}

static inline struct span lt_alpha_bytes(const struct lt_product *product)
{
    const struct lt_operation *operation = &product->operation;
    if (operation->pointer_mode <= CUBLASLT_POINTER_MODE_DEVICE)
        return lt_beta_bytes(product);
    return lt_batch_bytes(product, span_of(product->layouts[LT_D].rows), operation->alpha_stride,
                          lt_bits(operation->scale_type));
}

static inline struct span lt_bias_bytes(const struct lt_product *product)
{
    const struct lt_layout *d = &product->layouts[LT_D];
    bool is_of_b = product->operation.epilogue & CUBLASLT_EPILOGUE_BGRADB;
    return lt_batch_bytes(product, span_of(is_of_b ? d->columns : d->rows),
                          product->operation.bias_stride, lt_bits(lt_bias_type(product)));
}

static inline struct span lt_aux_bytes(const struct lt_product *product)
{
    const struct lt_operation *operation = &product->operation;
    const struct lt_layout *d = &product->layouts[LT_D];
    return lt_batch_bytes(product,
                          span_repeat(span_of(d->rows), d->columns, operation->aux_leading),
                          operation->aux_stride,
                          operation->epilogue & LT_WITH_MASK ? 1 : lt_bits(lt_aux_type(product)));
}

static inline uint64_t lt_depth(const struct lt_product *product)
{
    const struct lt_layout *a = &product->layouts[LT_A];
    return product->operation.transposes[LT_A] == CUBLAS_OP_N ? a->columns : a->rows;
}

/* Blocks run along k in A and B, and down the columns of the others. */
static inline struct span lt_scale_bytes(const struct lt_product *product, int scale)
{
    const struct lt_layout *d = &product->layouts[LT_D];
    wide inner = scale <= LT_B_SCALE ? lt_depth(product) : d->rows;
    wide outer = scale == LT_A_SCALE ? d->rows : d->columns;
    int32_t mode = product->operation.scale_modes[scale];
    switch (mode) {
    case CUBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE4M3:
    case CUBLASLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0: {
        /* In whole tiles of 4 blocks by 128, a byte each. */
        unsigned block = mode == CUBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE4M3 ? 16 : 32;
        wide size = span_bound(lt_groups(inner, 4 * block) * lt_groups(outer, 128) * 4 * 128);
        return lt_batch_bytes(product, span_of(size), size, 8);
    }
    case CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F:
        return lt_in_bytes(span_of(outer), 32);
    case CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F:
        return lt_in_bytes(span_repeat(span_of(outer), lt_groups(inner, 128), outer), 32);
    case CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F:
        /* Each column is padded to a multiple of 4, and so is the last. */
        return lt_in_bytes(span_of(lt_groups(inner, 4 * 128) * 4 * lt_groups(outer, 128)), 32);
    default:
        return span_of(sizeof(float));
    }
}
