/* The graph API's descriptors. The host checks their values when they are finalised. */
#include <stdio.h>

#include "forwarders.h"
#include "guest/cudnn/graph_queries.h"
#include "guest/cudnn/library.h"

#define GRAPH_TAG DESCRIPTOR_TAG('d', 'g', 1)

struct descriptor {
    uint64_t tag;
    struct node *node;
};

struct node *node_of(cudnnBackendDescriptor_t descriptor)
{
    return descriptor_of(descriptor, GRAPH_TAG) ? ((struct descriptor *)descriptor)->node : NULL;
}

/* Takes over a reference. */
static void replace_node(struct descriptor *descriptor, struct node *node)
{
    node_release(descriptor->node);
    descriptor->node = node;
}

static cudnnStatus_t refuse_number(const char *what, int number)
{
    static _Thread_local char text[80];
    snprintf(text, sizeof text, "cuDNN's %s %d", what, number);
    return dnn_unsupported(text);
}

static cudnnStatus_t refuse_attribute(int name)
{
    switch (name) {
    case CUDNN_ATTR_TENSOR_REORDERING_MODE:
        return dnn_unsupported("A reordered tensor in cuDNN");
    case CUDNN_ATTR_OPERATION_SDPA_FWD_PAGE_TABLE_KDESC:
    case CUDNN_ATTR_OPERATION_SDPA_FWD_PAGE_TABLE_VDESC:
        return dnn_unsupported("Paged attention in cuDNN");
    case CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION:
        return dnn_unsupported("Saving or loading a cuDNN plan");
    default:
        return refuse_number("cudnnBackendAttributeName_t", name);
    }
}

static cudnnStatus_t find_attribute(const struct node *node, int name, int type,
                                    const struct dnn_attribute **found)
{
    *found = dnn_attribute_find(name, type);
    if (!*found)
        return refuse_attribute(name);
    if ((*found)->owner != node->kind)
        return dnn_refuse(CUDNN_STATUS_BAD_PARAM, "the descriptor has no such attribute");
    return (*found)->type == type ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE;
}

cudnnStatus_t bare_cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t kind,
                                                cudnnBackendDescriptor_t *made)
{
    if (!dnn_kind_is_carried(kind))
        return refuse_number("cudnnBackendDescriptorType_t", kind);
    struct node *node = node_new(kind);
    cudnnStatus_t status =
        node ? dnn_descriptor_create(made, GRAPH_TAG, sizeof(struct descriptor)) : NO_MEMORY;
    if (status)
        node_release(node);
    else
        ((struct descriptor *)*made)->node = node;
    return status;
}

cudnnStatus_t bare_cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor)
{
    if (!descriptor)
        return CUDNN_STATUS_BAD_PARAM_NULL_POINTER;
    node_release(node_of(descriptor));
    return dnn_descriptor_destroy(descriptor, GRAPH_TAG);
}

cudnnStatus_t bare_cudnnBackendInitialize(cudnnBackendDescriptor_t descriptor)
{
    const struct node *node = node_of(descriptor);
    if (!node)
        return CUDNN_STATUS_BAD_PARAM;
    struct node *fresh = node_new(node->kind);
    if (fresh)
        replace_node(descriptor, fresh);
    return fresh ? CUDNN_STATUS_SUCCESS : NO_MEMORY;
}

static int64_t count_of(const struct node *node, int name)
{
    const struct values *values = node_get(node, name);
    return values ? values->count : 0;
}

static cudnnStatus_t check_pack(const struct node *pack)
{
    return count_of(pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS) ==
                   count_of(pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS)
               ? CUDNN_STATUS_SUCCESS
               : dnn_refuse(CUDNN_STATUS_BAD_PARAM, "a variant pack needs a pointer for each id");
}

cudnnStatus_t bare_cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor)
{
    struct node *node = node_of(descriptor);
    if (!descriptor)
        return CUDNN_STATUS_BAD_PARAM_NULL_POINTER;
    if (!node || node->is_finalised)
        return CUDNN_STATUS_BAD_PARAM;
    cudnnStatus_t status =
        node->kind == DNN_KIND(VARIANT_PACK) ? check_pack(node) : node_submit(node);
    node->is_finalised = !status;
    return status;
}

/* Turns a descriptor into its node. */
static cudnnStatus_t check_value(const struct dnn_attribute *attribute, int64_t *word)
{
    if (attribute->name == CUDNN_ATTR_TENSOR_REORDERING_MODE && *word)
        return refuse_attribute(attribute->name);
    if (attribute->type == CUDNN_TYPE_HANDLE && !*word)
        return CUDNN_STATUS_BAD_PARAM;
    if (attribute->type != CUDNN_TYPE_BACKEND_DESCRIPTOR)
        return CUDNN_STATUS_SUCCESS;
    const struct node *part = node_of((void *)*word);
    if (!part)
        return CUDNN_STATUS_BAD_PARAM;
    if (!dnn_attribute_takes(attribute, part->kind))
        return CUDNN_STATUS_BAD_PARAM_DESCRIPTOR_TYPE;
    *word = (intptr_t)part;
    return part->is_finalised ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED;
}

cudnnStatus_t bare_cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                            cudnnBackendAttributeName_t name,
                                            cudnnBackendAttributeType_t type, int64_t count,
                                            const void *array)
{
    struct node *node = node_of(descriptor);
    if (!descriptor)
        return CUDNN_STATUS_BAD_PARAM_NULL_POINTER;
    if (!node || node->is_finalised || (count && !array))
        return CUDNN_STATUS_BAD_PARAM;
    const struct dnn_attribute *attribute;
    cudnnStatus_t status = find_attribute(node, name, type, &attribute);
    if (status)
        return status;
    if (attribute->use == DNN_ANSWERED || !dnn_attribute_fits(attribute, count))
        return CUDNN_STATUS_BAD_PARAM;
    int64_t words[DNN_MOST_VALUES];
    for (int64_t i = 0; i < count && !status; i++) {
        words[i] = dnn_value_read(type, array, i);
        status = check_value(attribute, &words[i]);
    }
    return status || node_set(node, name, type, count, words) ? status : NO_MEMORY;
}

/* The program's descriptor, which must be of the same kind, takes on the part's contents. */
static cudnnStatus_t give_part(cudnnBackendDescriptor_t descriptor, struct node *part)
{
    const struct node *present = node_of(descriptor);
    if (!present || present->kind != part->kind)
        return present ? CUDNN_STATUS_BAD_PARAM_DESCRIPTOR_TYPE : CUDNN_STATUS_BAD_PARAM;
    replace_node(descriptor, node_share(part));
    return CUDNN_STATUS_SUCCESS;
}

/* A real number may be asked for at another width than it was set. */
static cudnnStatus_t give_value(const struct values *values, int64_t place, int type, void *array)
{
    union {
        int64_t word;
        float narrow;
        double wide;
    } value = {values->words[place]};
    if (values->type == CUDNN_TYPE_FLOAT && type == CUDNN_TYPE_DOUBLE)
        ((double *)array)[place] = value.narrow;
    else if (values->type == CUDNN_TYPE_DOUBLE && type == CUDNN_TYPE_FLOAT)
        ((float *)array)[place] = (float)value.wide;
    else if (values->type != type)
        return CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE;
    else if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR)
        return give_part(((void **)array)[place], (struct node *)value.word);
    else
        dnn_value_write(type, array, place, value.word);
    return CUDNN_STATUS_SUCCESS;
}

/* With no room, the program learns how many there are. */
static cudnnStatus_t give_values(const struct values *values, int type, int64_t room,
                                 int64_t *count, void *array)
{
    int64_t held = values ? values->count : 0;
    int64_t given = array ? (int64_t)min_u64(held, room) : 0;
    cudnnStatus_t status = CUDNN_STATUS_SUCCESS;
    for (int64_t i = 0; i < given && !status; i++)
        status = give_value(values, i, type, array);
    if (!status && count)
        *count = array && room ? given : held;
    return status;
}

/* The library knows its answers, and the defaults of numbers. Other attributes are just empty. */
static bool is_for_host(const struct dnn_attribute *attribute)
{
    return attribute->use == DNN_ANSWERED ||
           (attribute->use == DNN_GIVEN && attribute->owner != DNN_KIND(ENGINEHEUR) &&
            attribute->type != CUDNN_TYPE_BACKEND_DESCRIPTOR &&
            attribute->type != CUDNN_TYPE_HANDLE);
}

cudnnStatus_t bare_cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
                                            cudnnBackendAttributeName_t name,
                                            cudnnBackendAttributeType_t type, int64_t room,
                                            int64_t *count, void *array)
{
    const struct node *node = node_of(descriptor);
    if (!node || room < 0 || (!count && !array))
        return CUDNN_STATUS_BAD_PARAM;
    if (!node->is_finalised)
        return CUDNN_STATUS_NOT_INITIALIZED;
    const struct dnn_attribute *attribute;
    cudnnStatus_t status = find_attribute(node, name, type, &attribute);
    if (status)
        return status;
    const struct values *values = node_get(node, name);
    if (values || !is_for_host(attribute))
        return give_values(values, type, room, count, array);
    struct node *answers = node_new(node->kind);
    status = answers ? node_ask(node, name, answers) : NO_MEMORY;
    if (!status)
        status = give_values(answers->attributes, type, room, count, array);
    node_release(answers);
    return status;
}
