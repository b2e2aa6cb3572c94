#include "softgpu/cudnn/graph.h"

#include <math.h>
#include <string.h>

cudnnStatus_t graph_read_tensor(const struct backend *descriptor, struct tensor *tensor)
{
    *tensor = (struct tensor){
        .type = (cudnnDataType_t)attribute_integer(descriptor, CUDNN_ATTR_TENSOR_DATA_TYPE),
        .rank = (int)attribute_find(descriptor, CUDNN_ATTR_TENSOR_DIMENSIONS)->count};
    if (tensor->rank > CUDNN_DIM_MAX)
        return dnn_refuse("tensors of more than %d dimensions", CUDNN_DIM_MAX);
    int64_t alignment = attribute_integer(descriptor, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT);
    bool is_valid =
        attribute_integers(descriptor, CUDNN_ATTR_TENSOR_DIMENSIONS, tensor->rank, tensor->sizes) &&
        attribute_integers(descriptor, CUDNN_ATTR_TENSOR_STRIDES, tensor->rank, tensor->strides);
    for (int i = 0; i < tensor->rank; i++)
        is_valid &= tensor->sizes[i] > 0 && tensor->strides[i] >= 0;
    if (!is_valid || alignment < 1)
        return CUDNN_STATUS_BAD_PARAM;
    if (!dnn_element(tensor->type))
        return dnn_refuse("data type %d", tensor->type);
    if (attribute_integer(descriptor, CUDNN_ATTR_TENSOR_VECTOR_COUNT) > 1 ||
        attribute_integer(descriptor, CUDNN_ATTR_TENSOR_REORDERING_MODE))
        return dnn_refuse("vectorised and reordered tensors");
    return CUDNN_STATUS_SUCCESS;
}

static int64_t id_of(const struct backend *tensor)
{
    return attribute_integer(tensor, CUDNN_ATTR_TENSOR_UNIQUE_ID);
}

/* Finds or adds the operand that has the tensor's id. It is an input until a step makes it. */
static cudnnStatus_t place_tensor(struct dnn_graph *graph, const struct backend *descriptor,
                                  int *place)
{
    if (!descriptor)
        return CUDNN_STATUS_BAD_PARAM;
    for (*place = 0; *place < graph->tensor_count; ++*place)
        if (id_of(graph->tensors[*place]) == id_of(descriptor))
            return CUDNN_STATUS_SUCCESS;
    if (*place == MOST_WORK_OPERANDS)
        return dnn_refuse("graphs of more than %d tensors", MOST_WORK_OPERANDS);
    graph->tensors[graph->tensor_count++] = descriptor;
    struct work_operand *operand = &graph->steps.work.operands[*place];
    operand->is_read = !attribute_integer(descriptor, CUDNN_ATTR_TENSOR_IS_VIRTUAL) &&
                       !attribute_integer(descriptor, CUDNN_ATTR_TENSOR_IS_BY_VALUE);
    return graph_read_tensor(descriptor, &operand->tensor);
}

/* The attributes of each kind of convolution. */
static const struct direction {
    cudnnBackendDescriptorType_t type;
    enum convolution_operand result;
    cudnnBackendAttributeName_t alpha, beta, settings, tensors[CONVOLUTION_OPERANDS];
} directions[] = {
/* clang-format off */
#define NAMED(short, name) CUDNN_ATTR_OPERATION_CONVOLUTION_##short##_##name
#define DIRECTION(direction, short, result, x, w, y) \
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_##direction##_DESCRIPTOR, CONVOLUTION_##result, \
     NAMED(short, ALPHA), NAMED(short, BETA), NAMED(short, CONV_DESC), \
     {NAMED(short, x), NAMED(short, w), NAMED(short, y)}}
    /* clang-format on */
    DIRECTION(FORWARD, FORWARD, Y, X, W, Y),
    DIRECTION(BACKWARD_DATA, BWD_DATA, X, DX, W, DY),
    DIRECTION(BACKWARD_FILTER, BWD_FILTER, W, X, DW, DY),
};

static cudnnStatus_t read_convolution(const struct backend *operation,
                                      const struct direction *direction, struct step *step)
{
    const struct backend *settings = attribute_descriptor(operation, direction->settings);
    int64_t axes = attribute_integer(settings, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS);
    if (axes < 1 || axes > MOST_AXES)
        return dnn_refuse("convolutions of more than %d dimensions", MOST_AXES);
    *step = (struct step){.kind = STEP_CONVOLUTION,
                          .result = direction->result,
                          .scales = {attribute_real(operation, direction->alpha, 1),
                                     attribute_real(operation, direction->beta, 0)}};
    step->convolution.mode = attribute_integer(settings, CUDNN_ATTR_CONVOLUTION_CONV_MODE);
    struct sliding *sliding = &step->convolution.sliding;
    sliding->axes = (int)axes;
    bool is_valid =
        attribute_integers(settings, CUDNN_ATTR_CONVOLUTION_DILATIONS, axes, sliding->dilations) &&
        attribute_integers(settings, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, axes,
                           sliding->strides) &&
        attribute_integers(settings, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, axes, sliding->before) &&
        attribute_integers(settings, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, axes, sliding->after);
    return is_valid ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_BAD_PARAM;
}

static struct pointwise read_function(const struct backend *settings)
{
    struct pointwise function =
        pointwise_of(attribute_integer(settings, CUDNN_ATTR_POINTWISE_MODE));
    function.lower_clip = attribute_real(settings, CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP, 0);
    function.upper_clip = attribute_real(settings, CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP, INFINITY);
    function.lower_slope = attribute_real(settings, CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE, 0);
    cudnnBackendAttributeName_t coefficient = CUDNN_ATTR_POINTWISE_SWISH_BETA;
    if (function.mode == CUDNN_POINTWISE_ELU_FWD || function.mode == CUDNN_POINTWISE_ELU_BWD)
        coefficient = CUDNN_ATTR_POINTWISE_ELU_ALPHA;
    if (function.mode == CUDNN_POINTWISE_SOFTPLUS_FWD ||
        function.mode == CUDNN_POINTWISE_SOFTPLUS_BWD)
        coefficient = CUDNN_ATTR_POINTWISE_SOFTPLUS_BETA;
    function.coefficient = attribute_real(settings, coefficient, 1);
    return function;
}

static void read_pointwise(const struct backend *operation, struct step *step,
                           cudnnBackendAttributeName_t tensors[STEP_OPERANDS])
{
    struct pointwise function = read_function(
        attribute_descriptor(operation, CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR));
    *step = step_pointwise(function, 0,
                           attribute_real(operation, CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, 1), 0,
                           attribute_real(operation, CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, 1), 0);
    tensors[0] = tensors[1] = CUDNN_ATTR_OPERATION_POINTWISE_XDESC;
    tensors[2] = CUDNN_ATTR_OPERATION_POINTWISE_YDESC;
    if (pointwise_arity(function.mode) < 2)
        return;
    bool is_gradient = function.mode >= CUDNN_POINTWISE_RELU_BWD;
    tensors[1] =
        is_gradient ? CUDNN_ATTR_OPERATION_POINTWISE_DYDESC : CUDNN_ATTR_OPERATION_POINTWISE_BDESC;
    if (is_gradient)
        tensors[2] = CUDNN_ATTR_OPERATION_POINTWISE_DXDESC;
}

static cudnnStatus_t read_operation(struct dnn_graph *graph, const struct backend *operation,
                                    struct step *step)
{
    cudnnBackendAttributeName_t tensors[STEP_OPERANDS];
    const struct direction *direction = NULL;
    for (size_t i = 0; i < COUNT_OF(directions); i++)
        if (directions[i].type == operation->type)
            direction = &directions[i];
    cudnnStatus_t status = CUDNN_STATUS_SUCCESS;
    if (direction) {
        memcpy(tensors, direction->tensors, sizeof tensors);
        status = read_convolution(operation, direction, step);
    } else {
        read_pointwise(operation, step, tensors);
    }
    for (int i = 0; i < STEP_OPERANDS && !status; i++)
        status =
            place_tensor(graph, attribute_descriptor(operation, tensors[i]), &step->operands[i]);
    return status;
}

/* Sets of operands have a bit for each. */
static unsigned result_of(const struct step *step)
{
    return 1u << step->operands[step->result];
}

static unsigned inputs_of(const struct step *step)
{
    return 1u << step->operands[(step->result + 1) % STEP_OPERANDS] |
           1u << step->operands[(step->result + 2) % STEP_OPERANDS];
}

static cudnnStatus_t add_step(struct dnn_graph *graph, const struct step *step)
{
    struct work_operand *result = &graph->steps.work.operands[step->operands[step->result]];
    if (result->is_read)
        *result = work_output(result->tensor, NULL, 1, 0);
    return steps_add(&graph->steps, *step);
}

cudnnStatus_t graph_read(const union attribute_value *operations, int64_t count,
                         struct dnn_graph *graph)
{
    *graph = (struct dnn_graph){0};
    if (count > MOST_STEPS)
        return dnn_refuse("graphs of more than %d operations", MOST_STEPS);
    struct step steps[MOST_STEPS] = {0};
    unsigned unmade = 0;
    for (int64_t i = 0; i < count; i++) {
        cudnnStatus_t status = read_operation(graph, operations[i].descriptor, &steps[i]);
        if (status)
            return status;
        if (unmade & result_of(&steps[i]))
            return CUDNN_STATUS_BAD_PARAM;
        unmade |= result_of(&steps[i]);
    }
    /* Each round adds a step at least, unless some form a circle. */
    for (int64_t turn = 0; turn < count * count; turn++) {
        const struct step *step = &steps[turn % count];
        if (!(unmade & result_of(step)) || (unmade & inputs_of(step)))
            continue;
        unmade &= ~result_of(step);
        cudnnStatus_t status = add_step(graph, step);
        if (status)
            return status;
    }
    return unmade ? dnn_refuse("operations that read their own result") : CUDNN_STATUS_SUCCESS;
}

static uint64_t address_in(const struct backend *pack, int64_t id)
{
    const struct attribute *ids = attribute_find(pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
    const struct attribute *pointers = attribute_find(pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
    for (int64_t i = 0; i < ids->count && i < pointers->count; i++)
        if (ids->values[i].integer == id)
            return (uint64_t)pointers->values[i].integer;
    return 0;
}

cudnnStatus_t graph_bind(struct dnn_graph *graph, const struct backend *pack)
{
    for (int i = 0; i < graph->tensor_count; i++) {
        const struct backend *tensor = graph->tensors[i];
        if (attribute_integer(tensor, CUDNN_ATTR_TENSOR_IS_VIRTUAL))
            continue;
        struct work_operand *operand = &graph->steps.work.operands[i];
        operand->address = address_in(pack, id_of(tensor));
        if (!operand->address)
            return CUDNN_STATUS_BAD_PARAM_NULL_POINTER;
        bool is_by_value = attribute_integer(tensor, CUDNN_ATTR_TENSOR_IS_BY_VALUE);
        if (!is_by_value &&
            operand->address % attribute_integer(tensor, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT))
            return CUDNN_STATUS_BAD_PARAM_MISALIGNED_POINTER;
        if (!is_by_value)
            continue;
        if (tensor_count(&operand->tensor, 0) > 1)
            return dnn_refuse("tensors of several elements that are passed by value");
        graph->steps.constants[i] = dnn_value(operand->tensor.type, (const void *)operand->address);
    }
    return CUDNN_STATUS_SUCCESS;
}
