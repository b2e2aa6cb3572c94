#include "softgpu/cudnn/attributes.h"

#include "api/cudnn/graph_attributes.h"

#define RUN(first, last)                      \
    {                                         \
        CUDNN_ATTR_##first, CUDNN_ATTR_##last \
    }
#define ONE(name) RUN(name, name)

/* The attributes that their descriptors cannot do without. A graph finds out about its tensors. */
static const cudnnBackendAttributeName_t required[][2] = {
    RUN(TENSOR_BYTE_ALIGNMENT, TENSOR_STRIDES),
    ONE(TENSOR_UNIQUE_ID),
    RUN(CONVOLUTION_COMP_TYPE, CONVOLUTION_SPATIAL_DIMS),
    ONE(OPERATION_CONVOLUTION_FORWARD_CONV_DESC),
    ONE(OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC),
    ONE(OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC),
    RUN(POINTWISE_MODE, POINTWISE_MATH_PREC),
    ONE(OPERATION_POINTWISE_PW_DESCRIPTOR),
    ONE(OPERATIONGRAPH_OPS),
    RUN(ENGINEHEUR_MODE, ENGINEHEUR_OPERATION_GRAPH),
    RUN(ENGINE_OPERATION_GRAPH, ENGINE_GLOBAL_INDEX),
    RUN(KNOB_CHOICE_KNOB_TYPE, KNOB_CHOICE_KNOB_VALUE),
    ONE(ENGINECFG_ENGINE),
    ONE(EXECUTION_PLAN_ENGINE_CONFIG),
    RUN(VARIANT_PACK_UNIQUE_IDS, VARIANT_PACK_DATA_POINTERS),
};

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
    if (!attribute->count)
        return fallback;
    return attribute->type == CUDNN_TYPE_FLOAT ? attribute->values[0].single
                                               : attribute->values[0].real;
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
    for (size_t i = 0; i < COUNT_OF(required); i++)
        for (cudnnBackendAttributeName_t name = required[i][0]; name <= required[i][1]; name++)
            if (dnn_attribute_find(name, 0)->owner == (int)descriptor->type &&
                !attribute_find(descriptor, name)->count)
                return false;
    return true;
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type,
                                           cudnnBackendDescriptor_t *descriptor)
{
    if (!descriptor)
        return CUDNN_STATUS_BAD_PARAM_NULL_POINTER;
    if (type > DNN_KIND(TENSOR) || !dnn_kind_is_carried(type))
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

static cudnnStatus_t check_part(const struct dnn_attribute *rule, const struct backend *part)
{
    if (!part)
        return CUDNN_STATUS_BAD_PARAM_NULL_POINTER;
    if (!dnn_attribute_takes(rule, part->type))
        return CUDNN_STATUS_BAD_PARAM_DESCRIPTOR_TYPE;
    return part->is_finalised ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void *array)
{
    struct backend *changed = descriptor;
    const struct dnn_attribute *rule = dnn_attribute_find(name, type);
    if (!rule)
        return dnn_refuse("attribute %d", name);
    if (name == CUDNN_ATTR_TENSOR_RAGGED_OFFSET_DESC)
        return dnn_refuse("ragged tensors");
    if (!changed || changed->is_finalised || rule->owner != (int)changed->type ||
        rule->use == DNN_ANSWERED || !dnn_attribute_fits(rule, count) || (count && !array))
        return CUDNN_STATUS_BAD_PARAM;
    if (rule->type != (int)type)
        return CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE;
    union attribute_value values[DNN_MOST_VALUES];
    for (int64_t i = 0; i < count; i++) {
        values[i].integer = dnn_value_read(type, array, i);
        cudnnStatus_t status = type == CUDNN_TYPE_BACKEND_DESCRIPTOR
                                   ? check_part(rule, values[i].descriptor)
                                   : CUDNN_STATUS_SUCCESS;
        if (status)
            return status;
    }
    return add(changed, &(struct attribute){NULL, name, type, count}, values);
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
    if (attribute->count && type != attribute->type)
        return CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE;
    if (count)
        *count = attribute->count;
    cudnnStatus_t status = CUDNN_STATUS_SUCCESS;
    for (int64_t i = 0; array && i < room && i < attribute->count && !status; i++) {
        const union attribute_value *value = &attribute->values[i];
        if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR)
            status = attributes_copy(((struct backend **)array)[i], value->descriptor);
        else
            dnn_value_write(type, array, i, value->integer);
    }
    return status;
}
