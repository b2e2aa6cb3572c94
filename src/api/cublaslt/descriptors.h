/*
 * What cuBLASLt's descriptors hold. A program's own lie in its opaque structures in this form, and
 * travel with the call that uses them. None has padding, so equal ones have equal bytes.
 */
#pragma once

#include <cublasLt.h>

#include "base/util.h"

enum lt_operand {
    LT_A,
    LT_B,
    LT_C,
    LT_D,
    LT_OPERANDS,
};

enum lt_pointer {
    LT_A_SCALE,
    LT_B_SCALE,
    LT_C_SCALE,
    LT_D_SCALE,
    LT_AUX_SCALE,
    LT_D_OUT_SCALE,
    LT_SCALES,
    LT_BIAS = LT_SCALES,
    LT_AUX,
    LT_D_AMAX,
    LT_AUX_AMAX,
    LT_POINTERS,
};

enum {
    LT_DEFAULT_TYPE = -1,
    /* No kernel asks for more. */
    LT_FULL_ALIGNMENT = 256,
    /* Tells an algorithm of vgpu's from zeros, and from one that NVIDIA's library stored. */
    LT_ALGORITHM_MARK = 0x746c6776,
};

/* A cublasLtMatmulDesc_t. Without its last member, it fits the 184 bytes that CUDA 12.0 gives. */
struct lt_operation {
    uint64_t pointers[LT_POINTERS];
    int64_t bias_stride, aux_leading, aux_stride, alpha_stride;
    int32_t compute_type, scale_type, pointer_mode, transposes[LT_C + 1], fill_mode, epilogue;
    int32_t multiprocessors, aux_type, bias_type, scale_modes[LT_SCALES];
    int8_t fast_accumulation, unused[3];
    uint64_t emulation;
};

struct lt_layout {
    uint64_t rows, columns;
    int64_t leading, stride, plane_offset;
    int32_t type, order, batch_count, batch_mode;
};

struct lt_emulation {
    uint64_t mantissa_bits; /* a pointer */
    int32_t strategy, special_values, mantissa_control, most_mantissa_bits, mantissa_offset, unused;
};

struct lt_preference {
    uint64_t workspace_size, implementations;
    uint32_t search_mode, reductions, alignments[LT_OPERANDS];
    float most_waves;
    uint32_t unused;
};

/* A cublasLtMatrixTransformDesc_t. */
struct lt_transformation {
    int32_t scale_type, pointer_mode, transposes[LT_B + 1];
};

struct lt_types {
    int32_t compute, scale, operands[LT_OPERANDS];
};

/* All that is documented of a cublasLtMatmulAlgo_t, from which the host can make its own again. */
struct lt_algorithm {
    uint32_t mark;
    uint32_t origin; /* names the host's own copy, as it was before the program configured it */
    struct lt_types types;
    int32_t id, splits;
    uint32_t tile, reduction, swizzling, option, stages;
    uint16_t inner_shape, cluster_shape;
};

/* As it travels, each pointer in it is only an alignment, and the emulation only 0 or 1. */
struct lt_product {
    struct lt_operation operation;
    struct lt_emulation emulation;
    struct lt_layout layouts[LT_OPERANDS];
};

/* An input that is NULL has the layout of C here. */
struct lt_transform {
    struct lt_transformation transformation;
    struct lt_layout layouts[LT_C + 1];
};

/* Room for the largest type, whatever the library takes their type to be. */
struct lt_scalars {
    uint64_t alpha[2], beta[2];
};

struct lt_needs {
    uint64_t workspace_size;
    int32_t state;
    float waves;
};

struct lt_suggestion {
    struct lt_algorithm algorithm;
    struct lt_needs needs;
};

/* A stand-in for an address, which is as aligned, and is NULL only if that is. */
static inline uint64_t lt_alignment(uint64_t address)
{
    return min_u64(address & -address, LT_FULL_ALIGNMENT);
}

/* Leaves only their alignments, so that a product is the same wherever its memory lies. */
static inline void lt_forget_addresses(struct lt_product *product)
{
    for (int i = 0; i < LT_POINTERS; i++)
        product->operation.pointers[i] = lt_alignment(product->operation.pointers[i]);
    for (int i = 0; i < LT_OPERANDS; i++)
        product->layouts[i].plane_offset = (int64_t)lt_alignment(product->layouts[i].plane_offset);
    product->operation.emulation = product->operation.emulation != 0;
    product->emulation.mantissa_bits = lt_alignment(product->emulation.mantissa_bits);
}

static inline struct lt_types lt_types_of(const struct lt_product *product)
{
    struct lt_types types = {product->operation.compute_type, product->operation.scale_type, {0}};
    for (int i = 0; i < LT_OPERANDS; i++)
        types.operands[i] = product->layouts[i].type;
    return types;
}

static inline bool lt_alpha_is_on_host(int32_t pointer_mode)
{
    return pointer_mode == CUBLASLT_POINTER_MODE_HOST;
}

static inline bool lt_beta_is_on_host(int32_t pointer_mode)
{
    return pointer_mode == CUBLASLT_POINTER_MODE_HOST ||
           pointer_mode == CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST;
}

static inline bool lt_beta_is_on_device(int32_t pointer_mode)
{
    return pointer_mode == CUBLASLT_POINTER_MODE_DEVICE ||
           pointer_mode == CUBLASLT_POINTER_MODE_DEVICE_VECTOR;
}

/* The bits that the epilogues are made of, where the header has no name for one alone. */
enum {
    LT_WITH_AUX = CUBLASLT_EPILOGUE_RELU_AUX ^ CUBLASLT_EPILOGUE_RELU,
    LT_RELU_GRADIENT = CUBLASLT_EPILOGUE_DRELU ^ LT_WITH_AUX,
    LT_GELU_GRADIENT = CUBLASLT_EPILOGUE_DGELU ^ LT_WITH_AUX,
    LT_BIAS_GRADIENT = CUBLASLT_EPILOGUE_DRELU_BGRAD ^ CUBLASLT_EPILOGUE_DRELU,
    LT_WITH_MASK = CUBLASLT_EPILOGUE_RELU | LT_RELU_GRADIENT,
    LT_WITH_BIAS = CUBLASLT_EPILOGUE_BIAS | LT_BIAS_GRADIENT | CUBLASLT_EPILOGUE_BGRADA |
                   CUBLASLT_EPILOGUE_BGRADB,
};
