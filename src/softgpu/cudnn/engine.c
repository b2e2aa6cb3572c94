/*
 * Finalises, questions and runs the backend API's descriptors. Every graph has one engine, number
 * 0, which has no knobs and needs no workspace.
 */
#include "softgpu/cudnn/graph.h"

static cudnnStatus_t read_operations(const struct backend *descriptor, struct dnn_graph *graph)
{
    const struct attribute *operations = attribute_find(descriptor, CUDNN_ATTR_OPERATIONGRAPH_OPS);
    return graph_read(operations->values, operations->count, graph);
}

static cudnnStatus_t check(struct backend *descriptor)
{
    struct tensor tensor;
    struct dnn_graph graph;
    bool is_valid = true;
    switch (descriptor->type) {
    case CUDNN_BACKEND_TENSOR_DESCRIPTOR:
        return graph_read_tensor(descriptor, &tensor);
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR:
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR:
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR:
    case CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR:
        return graph_read(&(union attribute_value){.descriptor = descriptor}, 1, &graph);
    case CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR:
        return read_operations(descriptor, &graph);
    case CUDNN_BACKEND_ENGINE_DESCRIPTOR:
        is_valid = !attribute_integer(descriptor, CUDNN_ATTR_ENGINE_GLOBAL_INDEX);
        break;
    case CUDNN_BACKEND_ENGINECFG_DESCRIPTOR:
        is_valid = !attribute_find(descriptor, CUDNN_ATTR_ENGINECFG_KNOB_CHOICES)->count;
        break;
    case CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR:
        is_valid =
            attribute_integer(descriptor, CUDNN_ATTR_ENGINEHEUR_MODE) < CUDNN_HEUR_MODES_COUNT;
        break;
    case CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR:
        is_valid = attribute_find(descriptor, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS)->count ==
                   attribute_find(descriptor, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS)->count;
        break;
    default:
        break;
    }
    return is_valid ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_BAD_PARAM;
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor)
{
    struct backend *finalised = descriptor;
    if (!finalised || !attributes_are_complete(finalised))
        return CUDNN_STATUS_BAD_PARAM;
    if (finalised->is_finalised)
        return CUDNN_STATUS_SUCCESS;
    cudnnStatus_t status = check(finalised);
    finalised->is_finalised = !status;
    return status;
}

static cudnnStatus_t set_part(struct backend *descriptor, cudnnBackendAttributeName_t name,
                              struct backend *part)
{
    return cudnnBackendSetAttribute(descriptor, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &part);
}

static cudnnStatus_t configure(struct backend *configuration, const struct backend *heuristics)
{
    if (!configuration)
        return CUDNN_STATUS_BAD_PARAM_NULL_POINTER;
    cudnnBackendDescriptor_t engine;
    cudnnStatus_t status = cudnnBackendCreateDescriptor(CUDNN_BACKEND_ENGINE_DESCRIPTOR, &engine);
    if (status)
        return status;
    /* What fails to be set is found missing. */
    set_part(engine, CUDNN_ATTR_ENGINE_OPERATION_GRAPH,
             attribute_descriptor(heuristics, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH));
    cudnnBackendSetAttribute(engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, 1,
                             &(int64_t){0});
    cudnnBackendFinalize(engine);
    configuration->is_finalised &= configuration->references > 1; /* it may be filled again */
    status = set_part(configuration, CUDNN_ATTR_ENGINECFG_ENGINE, engine);
    cudnnBackendDestroyDescriptor(engine);
    return status ? status : cudnnBackendFinalize(configuration);
}

/* What the library works out itself. All else was set, or is an empty list. */
static const struct answer {
    cudnnBackendDescriptorType_t owner;
    cudnnBackendAttributeName_t name;
    cudnnBackendAttributeType_t type;
    int32_t value;
} answers[] = {
#define ANSWER(owner, name, type, value)                                                          \
    {                                                                                             \
        CUDNN_BACKEND_##owner##_DESCRIPTOR, CUDNN_ATTR_##owner##_##name, CUDNN_TYPE_##type, value \
    }
    ANSWER(OPERATIONGRAPH, ENGINE_GLOBAL_COUNT, INT64, 1),
    ANSWER(ENGINEHEUR, RESULTS, BACKEND_DESCRIPTOR, 0),
    ANSWER(ENGINECFG, WORKSPACE_SIZE, INT64, 0),
    ANSWER(ENGINECFG, SHARED_MEMORY_USED, INT32, 0),
    ANSWER(EXECUTION_PLAN, WORKSPACE_SIZE, INT64, 0),
};

static cudnnStatus_t give(const struct backend *asked, const struct answer *answer, void *to)
{
    if (answer->type == CUDNN_TYPE_BACKEND_DESCRIPTOR)
        return configure(*(struct backend **)to, asked);
    if (answer->type == CUDNN_TYPE_INT32)
        *(int32_t *)to = answer->value;
    else
        *(int64_t *)to = answer->value;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t room,
                                       int64_t *count, void *array)
{
    const struct backend *asked = descriptor;
    if (!asked)
        return CUDNN_STATUS_BAD_PARAM_NULL_POINTER;
    if (!asked->is_finalised)
        return CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED;
    if (name == CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION)
        return dnn_refuse("plans as JSON");
    for (const struct answer *answer = answers; answer < answers + COUNT_OF(answers); answer++) {
        if (answer->owner != asked->type || answer->name != name)
            continue;
        if (answer->type != type)
            return CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE;
        if (count)
            *count = 1;
        return array && room > 0 ? give(asked, answer, array) : CUDNN_STATUS_SUCCESS;
    }
    return attribute_report(attribute_find(asked, name), type, room, count, array);
}

static bool is_ready(const struct backend *descriptor, cudnnBackendDescriptorType_t type)
{
    return descriptor && descriptor->type == type && descriptor->is_finalised;
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                                  cudnnBackendDescriptor_t pack)
{
    if (!is_ready(plan, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR) ||
        !is_ready(pack, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR))
        return CUDNN_STATUS_BAD_PARAM;
    const struct backend *part =
        attribute_descriptor(plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
    part = attribute_descriptor(part, CUDNN_ATTR_ENGINECFG_ENGINE);
    part = attribute_descriptor(part, CUDNN_ATTR_ENGINE_OPERATION_GRAPH);
    struct dnn_graph graph;
    cudnnStatus_t status = read_operations(part, &graph);
    if (!status)
        status = graph_bind(&graph, pack);
    return status ? status : steps_submit(handle, &graph.steps);
}
