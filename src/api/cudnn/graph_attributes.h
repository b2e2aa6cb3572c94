/* The attributes of the graph API that vgpu carries. No other reaches the host's library. */
#pragma once

#include <cudnn.h>
#include <string.h>

#include "api/cudnn/graph.h"
#include "base/util.h"

enum dnn_use {
    DNN_GIVEN,
    DNN_SCALAR_OPERAND, /* a tensor that is read, and may be passed by value */
    DNN_WRITTEN_OPERAND,
    DNN_ANSWERED, /* by the library, and never set */
    DNN_LOCAL,    /* set, and never in a recipe */
};

/* An attribute that takes two types has two rows. */
struct dnn_attribute {
    int16_t owner, name, type, most;
    enum dnn_use use;
    int64_t least, greatest; /* for a descriptor, both are its kind */
};

enum {
    DNN_MOST_RANK = 12,
    DNN_ANY_OPERATION = -1,
};

#define DNN_KIND(kind) CUDNN_BACKEND_##kind##_DESCRIPTOR
#define DNN_ROW(owner, name, type, most, use, least, greatest)                            \
    {                                                                                     \
        DNN_KIND(owner), CUDNN_ATTR_##name, CUDNN_TYPE_##type, most, use, least, greatest \
    }
#define DNN_ANY(owner, name, type, most, use) \
    DNN_ROW(owner, name, type, most, use, INT64_MIN, INT64_MAX)
#define DNN_ONE(owner, name, type) DNN_ANY(owner, name, type, 1, DNN_GIVEN)
#define DNN_REAL(owner, name) DNN_ONE(owner, name, FLOAT), DNN_ONE(owner, name, DOUBLE)
#define DNN_CHOICE(owner, name, type, last) DNN_ROW(owner, name, type, 1, DNN_GIVEN, 0, last)
#define DNN_FLAG(owner, name) DNN_CHOICE(owner, name, BOOLEAN, 1)
#define DNN_DATA_TYPE(owner, name) DNN_CHOICE(owner, name, DATA_TYPE, CUDNN_DATA_COMPLEX_FP64)
#define DNN_AXIS(owner, name) DNN_ROW(owner, name, INT64, 1, DNN_GIVEN, -1, DNN_MOST_RANK - 1)
#define DNN_BY_AXIS(owner, name, least, greatest) \
    DNN_ROW(owner, name, INT64, DNN_MOST_RANK, DNN_GIVEN, least, greatest)
#define DNN_PARTS(owner, name, kind, most, use) \
    DNN_ROW(owner, name, BACKEND_DESCRIPTOR, most, use, DNN_KIND(kind), DNN_KIND(kind))
#define DNN_PART(owner, name, kind) DNN_PARTS(owner, name, kind, 1, DNN_GIVEN)
#define DNN_READS(owner, name) DNN_PART(OPERATION_##owner, OPERATION_##name, TENSOR)
#define DNN_READS_SCALAR(owner, name) \
    DNN_PARTS(OPERATION_##owner, OPERATION_##name, TENSOR, 1, DNN_SCALAR_OPERAND)
#define DNN_WRITES(owner, name) \
    DNN_PARTS(OPERATION_##owner, OPERATION_##name, TENSOR, 1, DNN_WRITTEN_OPERAND)
#define DNN_CONVOLUTION(owner, prefix, first, second, output)                               \
    DNN_REAL(OPERATION_CONVOLUTION_##owner, OPERATION_CONVOLUTION_##prefix##_ALPHA),        \
        DNN_REAL(OPERATION_CONVOLUTION_##owner, OPERATION_CONVOLUTION_##prefix##_BETA),     \
        DNN_PART(OPERATION_CONVOLUTION_##owner, OPERATION_CONVOLUTION_##prefix##_CONV_DESC, \
                 CONVOLUTION),                                                              \
        DNN_READS(CONVOLUTION_##owner, CONVOLUTION_##prefix##_##first),                     \
        DNN_READS(CONVOLUTION_##owner, CONVOLUTION_##prefix##_##second),                    \
        DNN_WRITES(CONVOLUTION_##owner, CONVOLUTION_##prefix##_##output)

/* Those that a program sets for every execution come first. */
static const struct dnn_attribute dnn_attributes[] = {
    DNN_ANY(VARIANT_PACK, VARIANT_PACK_UNIQUE_IDS, INT64, DNN_MOST_VALUES, DNN_LOCAL),
    DNN_ANY(VARIANT_PACK, VARIANT_PACK_DATA_POINTERS, VOID_PTR, DNN_MOST_VALUES, DNN_LOCAL),
    DNN_ANY(VARIANT_PACK, VARIANT_PACK_WORKSPACE, VOID_PTR, 1, DNN_LOCAL),

    DNN_ROW(TENSOR, TENSOR_BYTE_ALIGNMENT, INT64, 1, DNN_GIVEN, 1, INT32_MAX),
    DNN_DATA_TYPE(TENSOR, TENSOR_DATA_TYPE),
    DNN_BY_AXIS(TENSOR, TENSOR_DIMENSIONS, 1, INT64_MAX),
    DNN_BY_AXIS(TENSOR, TENSOR_STRIDES, 0, INT64_MAX),
    DNN_ROW(TENSOR, TENSOR_VECTOR_COUNT, INT64, 1, DNN_GIVEN, 1, 32),
    DNN_AXIS(TENSOR, TENSOR_VECTORIZED_DIMENSION),
    DNN_ONE(TENSOR, TENSOR_UNIQUE_ID, INT64),
    DNN_FLAG(TENSOR, TENSOR_IS_VIRTUAL),
    DNN_FLAG(TENSOR, TENSOR_IS_BY_VALUE),
    DNN_CHOICE(TENSOR, TENSOR_REORDERING_MODE, TENSOR_REORDERING_MODE, 0),

    DNN_DATA_TYPE(CONVOLUTION, CONVOLUTION_COMP_TYPE),
    DNN_CHOICE(CONVOLUTION, CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION),
    DNN_ROW(CONVOLUTION, CONVOLUTION_SPATIAL_DIMS, INT64, 1, DNN_GIVEN, 1, CUDNN_DIM_MAX - 2),
    DNN_BY_AXIS(CONVOLUTION, CONVOLUTION_DILATIONS, 1, INT32_MAX),
    DNN_BY_AXIS(CONVOLUTION, CONVOLUTION_FILTER_STRIDES, 1, INT32_MAX),
    DNN_BY_AXIS(CONVOLUTION, CONVOLUTION_PRE_PADDINGS, 0, INT32_MAX),
    DNN_BY_AXIS(CONVOLUTION, CONVOLUTION_POST_PADDINGS, 0, INT32_MAX),
    DNN_CONVOLUTION(FORWARD, FORWARD, X, W, Y),
    DNN_CONVOLUTION(BACKWARD_DATA, BWD_DATA, DY, W, DX),
    DNN_CONVOLUTION(BACKWARD_FILTER, BWD_FILTER, X, DY, DW),

    DNN_CHOICE(POINTWISE, POINTWISE_MODE, POINTWISE_MODE, CUDNN_POINTWISE_BINARY_SELECT),
    DNN_DATA_TYPE(POINTWISE, POINTWISE_MATH_PREC),
    DNN_CHOICE(POINTWISE, POINTWISE_NAN_PROPAGATION, NAN_PROPOGATION, CUDNN_PROPAGATE_NAN),
    DNN_REAL(POINTWISE, POINTWISE_RELU_LOWER_CLIP),
    DNN_REAL(POINTWISE, POINTWISE_RELU_UPPER_CLIP),
    DNN_REAL(POINTWISE, POINTWISE_RELU_LOWER_CLIP_SLOPE),
    DNN_REAL(POINTWISE, POINTWISE_ELU_ALPHA),
    DNN_REAL(POINTWISE, POINTWISE_SOFTPLUS_BETA),
    DNN_REAL(POINTWISE, POINTWISE_SWISH_BETA),
    DNN_AXIS(POINTWISE, POINTWISE_AXIS),
    DNN_PART(OPERATION_POINTWISE, OPERATION_POINTWISE_PW_DESCRIPTOR, POINTWISE),
    DNN_REAL(OPERATION_POINTWISE, OPERATION_POINTWISE_ALPHA1),
    DNN_REAL(OPERATION_POINTWISE, OPERATION_POINTWISE_ALPHA2),
    DNN_READS_SCALAR(POINTWISE, POINTWISE_XDESC),
    DNN_READS_SCALAR(POINTWISE, POINTWISE_BDESC),
    DNN_READS_SCALAR(POINTWISE, POINTWISE_TDESC),
    DNN_READS(POINTWISE, POINTWISE_DYDESC),
    DNN_WRITES(POINTWISE, POINTWISE_YDESC),
    DNN_WRITES(POINTWISE, POINTWISE_DXDESC),

    DNN_DATA_TYPE(MATMUL, MATMUL_COMP_TYPE),
    DNN_REAL(MATMUL, MATMUL_PADDING_VALUE),
    DNN_PART(OPERATION_MATMUL, OPERATION_MATMUL_DESC, MATMUL),
    DNN_READS(MATMUL, MATMUL_ADESC),
    DNN_READS(MATMUL, MATMUL_BDESC),
    DNN_READS(MATMUL, MATMUL_GEMM_M_OVERRIDE_DESC),
    DNN_READS(MATMUL, MATMUL_GEMM_N_OVERRIDE_DESC),
    DNN_READS(MATMUL, MATMUL_GEMM_K_OVERRIDE_DESC),
    DNN_WRITES(MATMUL, MATMUL_CDESC),

    DNN_CHOICE(REDUCTION, REDUCTION_OPERATOR, REDUCTION_OPERATOR_TYPE,
               CUDNN_REDUCE_TENSOR_MUL_NO_ZEROS),
    DNN_DATA_TYPE(REDUCTION, REDUCTION_COMP_TYPE),
    DNN_FLAG(REDUCTION, REDUCTION_IS_DETERMINISTIC),
    DNN_PART(OPERATION_REDUCTION, OPERATION_REDUCTION_DESC, REDUCTION),
    DNN_READS(REDUCTION, REDUCTION_XDESC),
    DNN_WRITES(REDUCTION, REDUCTION_YDESC),

    DNN_READS(RESHAPE, RESHAPE_XDESC),
    DNN_WRITES(RESHAPE, RESHAPE_YDESC),

    DNN_CHOICE(RNG, RNG_DISTRIBUTION, RNG_DISTRIBUTION, CUDNN_RNG_DISTRIBUTION_NORMAL),
    DNN_ONE(RNG, RNG_NORMAL_DIST_MEAN, DOUBLE),
    DNN_ONE(RNG, RNG_NORMAL_DIST_STANDARD_DEVIATION, DOUBLE),
    DNN_ONE(RNG, RNG_UNIFORM_DIST_MAXIMUM, DOUBLE),
    DNN_ONE(RNG, RNG_UNIFORM_DIST_MINIMUM, DOUBLE),
    DNN_ONE(RNG, RNG_BERNOULLI_DIST_PROBABILITY, DOUBLE),
    DNN_PART(OPERATION_RNG, OPERATION_RNG_DESC, RNG),
    DNN_ONE(OPERATION_RNG, OPERATION_RNG_SEED, INT64),
    DNN_READS_SCALAR(RNG, RNG_SEED),
    DNN_READS_SCALAR(RNG, RNG_OFFSET_DESC),
    DNN_WRITES(RNG, RNG_YDESC),

    DNN_READS(SDPA_FWD, SDPA_FWD_QDESC),
    DNN_READS(SDPA_FWD, SDPA_FWD_KDESC),
    DNN_READS(SDPA_FWD, SDPA_FWD_VDESC),
    DNN_READS(SDPA_FWD, SDPA_FWD_SEQ_LEN_QDESC),
    DNN_READS(SDPA_FWD, SDPA_FWD_SEQ_LEN_KVDESC),
    DNN_READS_SCALAR(SDPA_FWD, SDPA_FWD_SCALEDESC),
    DNN_WRITES(SDPA_FWD, SDPA_FWD_ODESC),
    DNN_WRITES(SDPA_FWD, SDPA_FWD_STATSDESC),

    DNN_CHOICE(OPERATIONGRAPH, OPERATIONGRAPH_HANDLE, HANDLE, 0),
    DNN_ROW(OPERATIONGRAPH, OPERATIONGRAPH_OPS, BACKEND_DESCRIPTOR, DNN_MOST_VALUES, DNN_GIVEN,
            DNN_ANY_OPERATION, DNN_ANY_OPERATION),
    DNN_FLAG(OPERATIONGRAPH, OPERATIONGRAPH_IS_DYNAMIC_SHAPE_ENABLED),
    DNN_ANY(OPERATIONGRAPH, OPERATIONGRAPH_ENGINE_GLOBAL_COUNT, INT64, 1, DNN_ANSWERED),

    DNN_PART(ENGINEHEUR, ENGINEHEUR_OPERATION_GRAPH, OPERATIONGRAPH),
    DNN_CHOICE(ENGINEHEUR, ENGINEHEUR_MODE, HEUR_MODE, CUDNN_HEUR_MODES_COUNT - 1),
    DNN_CHOICE(ENGINEHEUR, ENGINEHEUR_SM_COUNT_TARGET, INT32, INT16_MAX),
    DNN_PARTS(ENGINEHEUR, ENGINEHEUR_RESULTS, ENGINECFG, DNN_MOST_SUGGESTIONS, DNN_ANSWERED),

    DNN_PART(ENGINE, ENGINE_OPERATION_GRAPH, OPERATIONGRAPH),
    DNN_CHOICE(ENGINE, ENGINE_GLOBAL_INDEX, INT64, INT16_MAX),
    DNN_CHOICE(ENGINE, ENGINE_SM_COUNT_TARGET, INT32, INT16_MAX),
    DNN_ANY(ENGINE, ENGINE_NUMERICAL_NOTE, NUMERICAL_NOTE, DNN_MOST_ANSWERS, DNN_ANSWERED),
    DNN_ANY(ENGINE, ENGINE_BEHAVIOR_NOTE, BEHAVIOR_NOTE, DNN_MOST_ANSWERS, DNN_ANSWERED),
    DNN_PARTS(ENGINE, ENGINE_KNOB_INFO, KNOB_INFO, DNN_MOST_KNOBS, DNN_ANSWERED),
    DNN_ANY(KNOB_INFO, KNOB_INFO_TYPE, KNOB_TYPE, 1, DNN_ANSWERED),
    DNN_ANY(KNOB_INFO, KNOB_INFO_MAXIMUM_VALUE, INT64, 1, DNN_ANSWERED),
    DNN_ANY(KNOB_INFO, KNOB_INFO_MINIMUM_VALUE, INT64, 1, DNN_ANSWERED),
    DNN_ANY(KNOB_INFO, KNOB_INFO_STRIDE, INT64, 1, DNN_ANSWERED),

    DNN_CHOICE(KNOB_CHOICE, KNOB_CHOICE_KNOB_TYPE, KNOB_TYPE, CUDNN_KNOB_TYPE_COUNTS - 1),
    DNN_ROW(KNOB_CHOICE, KNOB_CHOICE_KNOB_VALUE, INT64, 1, DNN_GIVEN, INT32_MIN, INT32_MAX),
    DNN_PART(ENGINECFG, ENGINECFG_ENGINE, ENGINE),
    DNN_PARTS(ENGINECFG, ENGINECFG_KNOB_CHOICES, KNOB_CHOICE, DNN_MOST_KNOBS, DNN_GIVEN),
    DNN_ANY(ENGINECFG, ENGINECFG_WORKSPACE_SIZE, INT64, 1, DNN_ANSWERED),
    DNN_ANY(ENGINECFG, ENGINECFG_SHARED_MEMORY_USED, INT32, 1, DNN_ANSWERED),

    DNN_CHOICE(EXECUTION_PLAN, EXECUTION_PLAN_HANDLE, HANDLE, 0),
    DNN_PART(EXECUTION_PLAN, EXECUTION_PLAN_ENGINE_CONFIG, ENGINECFG),
    DNN_ANY(EXECUTION_PLAN, EXECUTION_PLAN_WORKSPACE_SIZE, INT64, 1, DNN_ANSWERED),
};

#define DNN_ATTRIBUTES_END (dnn_attributes + COUNT_OF(dnn_attributes))

/* The row with this type, or else another of this name. NULL if there is none. */
static inline const struct dnn_attribute *dnn_attribute_find(int64_t name, int64_t type)
{
    const struct dnn_attribute *found = NULL;
    for (const struct dnn_attribute *each = dnn_attributes; each < DNN_ATTRIBUTES_END; each++) {
        if (each->name == name && each->type == type)
            return each;
        if (each->name == name)
            found = each;
    }
    return found;
}

static inline bool dnn_kind_is_carried(int64_t kind)
{
    for (const struct dnn_attribute *each = dnn_attributes; each < DNN_ATTRIBUTES_END; each++)
        if (each->owner == kind)
            return true;
    return false;
}

/* The library takes a descriptor for the kind that it expects, whatever it is. */
static inline bool dnn_attribute_takes(const struct dnn_attribute *attribute, int64_t kind)
{
    if (attribute->least != DNN_ANY_OPERATION)
        return kind == attribute->least;
    for (const struct dnn_attribute *each = dnn_attributes; each < DNN_ATTRIBUTES_END; each++)
        if (each->owner == kind && each->use == DNN_WRITTEN_OPERAND)
            return true;
    return false;
}

/* Only an engine's knobs may be none. */
static inline bool dnn_attribute_fits(const struct dnn_attribute *attribute, int64_t count)
{
    return count >= (attribute->name != CUDNN_ATTR_ENGINECFG_KNOB_CHOICES) &&
           count <= attribute->most;
}

static inline size_t dnn_value_size(int type)
{
    switch (type) {
    case CUDNN_TYPE_BOOLEAN:
        return sizeof(bool);
    case CUDNN_TYPE_HANDLE:
    case CUDNN_TYPE_INT64:
    case CUDNN_TYPE_DOUBLE:
    case CUDNN_TYPE_VOID_PTR:
    case CUDNN_TYPE_BACKEND_DESCRIPTOR:
        return sizeof(int64_t);
    default:
        return sizeof(int32_t);
    }
}

/* Between an array of the API's, and words. */
static inline int64_t dnn_value_read(int type, const void *array, int64_t place)
{
    size_t size = dnn_value_size(type);
    int64_t word = 0;
    memcpy(&word, (const char *)array + place * size, size);
    return size == sizeof(int32_t) ? (int32_t)word : word;
}

static inline void dnn_value_write(int type, void *array, int64_t place, int64_t word)
{
    memcpy((char *)array + place * dnn_value_size(type), &word, dnn_value_size(type));
}
