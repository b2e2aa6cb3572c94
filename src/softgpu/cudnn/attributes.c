#include "softgpu/cudnn/attributes.h"

#include <string.h>

enum {
    MANY = 256,
    ANY_OPERATION = -1,
};

/* What may be set. A float may stand for a double. */
struct rule {
    cudnnBackendDescriptorType_t owner;
    cudnnBackendAttributeName_t name;
    bool is_required;
    cudnnBackendAttributeType_t type;
    int most;
    int named; /* the type of descriptor that it takes */
};

/* clang-format off */
#define REQUIRED true
#define OPTIONAL false
#define KIND(kind) CUDNN_BACKEND_##kind##_DESCRIPTOR
#define VALUE(owner, name, need, type, most) {KIND(owner), CUDNN_ATTR_##name, need, CUDNN_TYPE_##type, most, 0}
#define PART(owner, name, need, named, most) {KIND(owner), CUDNN_ATTR_##name, need, CUDNN_TYPE_BACKEND_DESCRIPTOR, most, named}
#define CONVOLUTION(direction, short, x, w, y) \
    VALUE(OPERATION_CONVOLUTION_##direction, OPERATION_CONVOLUTION_##short##_ALPHA, OPTIONAL, DOUBLE, 1), \
    VALUE(OPERATION_CONVOLUTION_##direction, OPERATION_CONVOLUTION_##short##_BETA, OPTIONAL, DOUBLE, 1), \
    PART(OPERATION_CONVOLUTION_##direction, OPERATION_CONVOLUTION_##short##_CONV_DESC, REQUIRED, KIND(CONVOLUTION), 1), \
    PART(OPERATION_CONVOLUTION_##direction, OPERATION_CONVOLUTION_##short##_##x, REQUIRED, KIND(TENSOR), 1), \
    PART(OPERATION_CONVOLUTION_##direction, OPERATION_CONVOLUTION_##short##_##w, REQUIRED, KIND(TENSOR), 1), \
    PART(OPERATION_CONVOLUTION_##direction, OPERATION_CONVOLUTION_##short##_##y, REQUIRED, KIND(TENSOR), 1)

static const struct rule rules[] = {
    VALUE(TENSOR, TENSOR_UNIQUE_ID, REQUIRED, INT64, 1),
    VALUE(TENSOR, TENSOR_DATA_TYPE, REQUIRED, DATA_TYPE, 1),
    VALUE(TENSOR, TENSOR_BYTE_ALIGNMENT, REQUIRED, INT64, 1),
    VALUE(TENSOR, TENSOR_DIMENSIONS, REQUIRED, INT64, CUDNN_DIM_MAX),
    VALUE(TENSOR, TENSOR_STRIDES, REQUIRED, INT64, CUDNN_DIM_MAX),
    VALUE(TENSOR, TENSOR_IS_VIRTUAL, OPTIONAL, BOOLEAN, 1),
    VALUE(TENSOR, TENSOR_IS_BY_VALUE, OPTIONAL, BOOLEAN, 1),
    VALUE(TENSOR, TENSOR_VECTOR_COUNT, OPTIONAL, INT64, 1),
    VALUE(TENSOR, TENSOR_VECTORIZED_DIMENSION, OPTIONAL, INT64, 1),
    VALUE(TENSOR, TENSOR_REORDERING_MODE, OPTIONAL, TENSOR_REORDERING_MODE, 1),

    VALUE(CONVOLUTION, CONVOLUTION_COMP_TYPE, REQUIRED, DATA_TYPE, 1),
    VALUE(CONVOLUTION, CONVOLUTION_CONV_MODE, REQUIRED, CONVOLUTION_MODE, 1),
    VALUE(CONVOLUTION, CONVOLUTION_SPATIAL_DIMS, REQUIRED, INT64, 1),
    VALUE(CONVOLUTION, CONVOLUTION_DILATIONS, REQUIRED, INT64, CUDNN_DIM_MAX),
    VALUE(CONVOLUTION, CONVOLUTION_FILTER_STRIDES, REQUIRED, INT64, CUDNN_DIM_MAX),
    VALUE(CONVOLUTION, CONVOLUTION_PRE_PADDINGS, REQUIRED, INT64, CUDNN_DIM_MAX),
    VALUE(CONVOLUTION, CONVOLUTION_POST_PADDINGS, REQUIRED, INT64, CUDNN_DIM_MAX),
    CONVOLUTION(FORWARD, FORWARD, X, W, Y),
    CONVOLUTION(BACKWARD_DATA, BWD_DATA, DX, W, DY),
    CONVOLUTION(BACKWARD_FILTER, BWD_FILTER, X, DW, DY),

    VALUE(POINTWISE, POINTWISE_MODE, REQUIRED, POINTWISE_MODE, 1),
    VALUE(POINTWISE, POINTWISE_MATH_PREC, REQUIRED, DATA_TYPE, 1),
    VALUE(POINTWISE, POINTWISE_NAN_PROPAGATION, OPTIONAL, NAN_PROPOGATION, 1),
    VALUE(POINTWISE, POINTWISE_RELU_LOWER_CLIP, OPTIONAL, DOUBLE, 1),
    VALUE(POINTWISE, POINTWISE_RELU_UPPER_CLIP, OPTIONAL, DOUBLE, 1),
    VALUE(POINTWISE, POINTWISE_RELU_LOWER_CLIP_SLOPE, OPTIONAL, DOUBLE, 1),
    VALUE(POINTWISE, POINTWISE_ELU_ALPHA, OPTIONAL, DOUBLE, 1),
    VALUE(POINTWISE, POINTWISE_SOFTPLUS_BETA, OPTIONAL, DOUBLE, 1),
    VALUE(POINTWISE, POINTWISE_SWISH_BETA, OPTIONAL, DOUBLE, 1),
    VALUE(POINTWISE, POINTWISE_AXIS, OPTIONAL, INT64, 1),
    PART(OPERATION_POINTWISE, OPERATION_POINTWISE_PW_DESCRIPTOR, REQUIRED, KIND(POINTWISE), 1),
    PART(OPERATION_POINTWISE, OPERATION_POINTWISE_XDESC, REQUIRED, KIND(TENSOR), 1),
    PART(OPERATION_POINTWISE, OPERATION_POINTWISE_BDESC, OPTIONAL, KIND(TENSOR), 1),
    PART(OPERATION_POINTWISE, OPERATION_POINTWISE_YDESC, OPTIONAL, KIND(TENSOR), 1),
    PART(OPERATION_POINTWISE, OPERATION_POINTWISE_DXDESC, OPTIONAL, KIND(TENSOR), 1),
    PART(OPERATION_POINTWISE, OPERATION_POINTWISE_DYDESC, OPTIONAL, KIND(TENSOR), 1),
    VALUE(OPERATION_POINTWISE, OPERATION_POINTWISE_ALPHA1, OPTIONAL, DOUBLE, 1),
    VALUE(OPERATION_POINTWISE, OPERATION_POINTWISE_ALPHA2, OPTIONAL, DOUBLE, 1),

    VALUE(OPERATIONGRAPH, OPERATIONGRAPH_HANDLE, OPTIONAL, HANDLE, 1),
    PART(OPERATIONGRAPH, OPERATIONGRAPH_OPS, REQUIRED, ANY_OPERATION, MANY),
    VALUE(OPERATIONGRAPH, OPERATIONGRAPH_IS_DYNAMIC_SHAPE_ENABLED, OPTIONAL, BOOLEAN, 1),
    PART(ENGINEHEUR, ENGINEHEUR_OPERATION_GRAPH, REQUIRED, KIND(OPERATIONGRAPH), 1),
    VALUE(ENGINEHEUR, ENGINEHEUR_MODE, REQUIRED, HEUR_MODE, 1),
    VALUE(ENGINEHEUR, ENGINEHEUR_SM_COUNT_TARGET, OPTIONAL, INT32, 1),
    PART(ENGINE, ENGINE_OPERATION_GRAPH, REQUIRED, KIND(OPERATIONGRAPH), 1),
    VALUE(ENGINE, ENGINE_GLOBAL_INDEX, REQUIRED, INT64, 1),
    VALUE(ENGINE, ENGINE_SM_COUNT_TARGET, OPTIONAL, INT32, 1),
    VALUE(KNOB_CHOICE, KNOB_CHOICE_KNOB_TYPE, REQUIRED, KNOB_TYPE, 1),
    VALUE(KNOB_CHOICE, KNOB_CHOICE_KNOB_VALUE, REQUIRED, INT64, 1),
    PART(ENGINECFG, ENGINECFG_ENGINE, REQUIRED, KIND(ENGINE), 1),
    PART(ENGINECFG, ENGINECFG_KNOB_CHOICES, OPTIONAL, KIND(KNOB_CHOICE), MANY),
    VALUE(EXECUTION_PLAN, EXECUTION_PLAN_HANDLE, OPTIONAL, HANDLE, 1),
    PART(EXECUTION_PLAN, EXECUTION_PLAN_ENGINE_CONFIG, REQUIRED, KIND(ENGINECFG), 1),
    VALUE(VARIANT_PACK, VARIANT_PACK_UNIQUE_IDS, REQUIRED, INT64, MANY),
    VALUE(VARIANT_PACK, VARIANT_PACK_DATA_POINTERS, REQUIRED, VOID_PTR, MANY),
    VALUE(VARIANT_PACK, VARIANT_PACK_WORKSPACE, OPTIONAL, VOID_PTR, 1),
};
/* clang-format on */

static size_t size_of(cudnnBackendAttributeType_t type)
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
        return sizeof(int);
    }
}

const struct attribute *attribute_find(const struct backend *descriptor,
                                       cudnnBackendAttributeName_t name)
{
    static const struct attribute absent;
    for (const struct attribute *each = descriptor->attributes; each; each = each->next)
        if (each->name == name)
            return each;
    return &absent;
}

int64_t attribute_integer(const struct backend *descriptor, cudnnBackendAttributeName_t name)
{
    const struct attribute *attribute = attribute_find(descriptor, name);
    return attribute->count ? attribute->values[0].integer : 0;
}

double attribute_real(const struct backend *descriptor, cudnnBackendAttributeName_t name,
                      double fallback)
{
    const struct attribute *attribute = attribute_find(descriptor, name);
    return attribute->count ? attribute->values[0].real : fallback;
}

struct backend *attribute_descriptor(const struct backend *descriptor,
                                     cudnnBackendAttributeName_t name)
{
    const struct attribute *attribute = attribute_find(descriptor, name);
    return attribute->count ? attribute->values[0].descriptor : NULL;
}

bool attribute_integers(const struct backend *descriptor, cudnnBackendAttributeName_t name,
                        int64_t count, int64_t *to)
{
    const struct attribute *attribute = attribute_find(descriptor, name);
    if (attribute->count != count)
        return false;
    for (int64_t i = 0; i < count; i++)
        to[i] = attribute->values[i].integer;
    return true;
}

bool attributes_are_complete(const struct backend *descriptor)
{
    for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++)
        if (rule->owner == descriptor->type && rule->is_required &&
            !attribute_find(descriptor, rule->name)->count)
            return false;
    return true;
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type,
                                           cudnnBackendDescriptor_t *descriptor)
{
    /* These two are only ever filled in, and there is nothing to fill them with. */
    bool is_known = type == KIND(KNOB_INFO) || type == KIND(LAYOUT_INFO);
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        is_known |= rules[i].owner == type;
    if (!descriptor)
        return CUDNN_STATUS_BAD_PARAM_NULL_POINTER;
    if (!is_known)
        return dnn_refuse("graphs with more than convolutions and pointwise operations, such as "
                          "attention (descriptor type %d)",
                          type);
    struct backend *made = calloc(1, sizeof *made);
    if (!made)
        return CUDNN_STATUS_ALLOC_FAILED;
    made->type = type;
    made->references = 1;
    *descriptor = made;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor)
{
    struct backend *ended = descriptor;
    if (!ended || --ended->references)
        return CUDNN_STATUS_SUCCESS;
    for (struct attribute *each = ended->attributes, *next; each; each = next) {
        for (int64_t i = 0; each->type == CUDNN_TYPE_BACKEND_DESCRIPTOR && i < each->count; i++)
            cudnnBackendDestroyDescriptor(each->values[i].descriptor);
        next = each->next;
        free(each);
    }
    free(ended);
    return CUDNN_STATUS_SUCCESS;
}

/* It hides any earlier one of its name. */
static cudnnStatus_t add(struct backend *descriptor, const struct attribute *header,
                         const union attribute_value *values)
{
    struct attribute *added = malloc(sizeof *added + (size_t)header->count * sizeof *values);
    if (!added)
        return CUDNN_STATUS_ALLOC_FAILED;
    *added = (struct attribute){descriptor->attributes, header->name, header->type, header->count};
    descriptor->attributes = added;
    for (int64_t i = 0; i < added->count; i++) {
        added->values[i] = values[i];
        if (added->type == CUDNN_TYPE_BACKEND_DESCRIPTOR)
            values[i].descriptor->references++;
    }
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t check_part(const struct rule *rule, const struct backend *part)
{
    if (!part)
        return CUDNN_STATUS_BAD_PARAM_NULL_POINTER;
    bool is_operation = part->type >= KIND(OPERATION_CONVOLUTION_FORWARD) &&
                        part->type <= KIND(OPERATION_POINTWISE);
    if (rule->named == ANY_OPERATION ? !is_operation : (int)part->type != rule->named)
        return CUDNN_STATUS_BAD_PARAM_DESCRIPTOR_TYPE;
    return part->is_finalised ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED;
}

static cudnnStatus_t set(struct backend *descriptor, const struct rule *rule,
                         cudnnBackendAttributeType_t type, int64_t count, const uint8_t *array)
{
    bool is_widened = type == CUDNN_TYPE_FLOAT && rule->type == CUDNN_TYPE_DOUBLE;
    if (type != rule->type && !is_widened)
        return CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE;
    if (count < 0 || count > rule->most || (count && !array))
        return CUDNN_STATUS_BAD_PARAM;
    union attribute_value values[MANY];
    for (int64_t i = 0; i < count; i++) {
        values[i].integer = 0;
        memcpy(&values[i], array + i * size_of(type), size_of(type));
        if (is_widened)
            values[i].real = ((const float *)array)[i];
        cudnnStatus_t status = type == CUDNN_TYPE_BACKEND_DESCRIPTOR
                                   ? check_part(rule, values[i].descriptor)
                                   : CUDNN_STATUS_SUCCESS;
        if (status)
            return status;
    }
    return add(descriptor, &(struct attribute){NULL, rule->name, rule->type, count}, values);
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void *array)
{
    struct backend *changed = descriptor;
    if (!changed || changed->is_finalised)
        return CUDNN_STATUS_BAD_PARAM;
    for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++)
        if (rule->owner == changed->type && rule->name == name)
            return set(changed, rule, type, count, array);
    return dnn_refuse("attribute %d in descriptors of type %d", name, changed->type);
}

cudnnStatus_t attributes_copy(struct backend *to, const struct backend *from)
{
    if (!to || to->type != from->type || to->references > 1)
        return CUDNN_STATUS_BAD_PARAM;
    for (const struct attribute *each = from->attributes; each; each = each->next)
        if (each == attribute_find(from, each->name) && add(to, each, each->values))
            return CUDNN_STATUS_ALLOC_FAILED;
    to->is_finalised = true;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t attribute_report(const struct attribute *attribute, cudnnBackendAttributeType_t type,
                               int64_t room, int64_t *count, void *array)
{
    bool is_narrowed = type == CUDNN_TYPE_FLOAT && attribute->type == CUDNN_TYPE_DOUBLE;
    if (attribute->count && type != attribute->type && !is_narrowed)
        return CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE;
    if (count)
        *count = attribute->count;
    cudnnStatus_t status = CUDNN_STATUS_SUCCESS;
    for (int64_t i = 0; array && i < room && i < attribute->count && !status; i++) {
        const union attribute_value *value = &attribute->values[i];
        if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR)
            status = attributes_copy(((struct backend **)array)[i], value->descriptor);
        else if (is_narrowed)
            ((float *)array)[i] = (float)value->real;
        else
            memcpy((uint8_t *)array + i * size_of(type), value, size_of(type));
    }
    return status;
}
