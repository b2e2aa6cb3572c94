#include "softgpu/cudnn/elementwise.h"

#include "softgpu/cudnn/layer.h"
#include "softgpu/cudnn/steps.h"

struct cudnnActivationStruct {
    cudnnActivationMode_t mode;
    bool drops_nan;
    double coefficient, swish_beta;
};

struct cudnnOpTensorStruct {
    cudnnOpTensorOp_t operation;
    bool drops_nan;
};

PLAIN_DESCRIPTOR(Activation)
PLAIN_DESCRIPTOR(OpTensor)

cudnnStatus_t cudnnSetActivationDescriptor(cudnnActivationDescriptor_t activation,
                                           cudnnActivationMode_t mode, cudnnNanPropagation_t nan,
                                           double coefficient)
{
    if (!activation || mode > CUDNN_ACTIVATION_SWISH || nan > CUDNN_PROPAGATE_NAN)
        return CUDNN_STATUS_BAD_PARAM;
    activation->mode = mode;
    activation->drops_nan = nan == CUDNN_NOT_PROPAGATE_NAN;
    activation->coefficient = coefficient;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetActivationDescriptorSwishBeta(cudnnActivationDescriptor_t activation,
                                                    double beta)
{
    if (!activation)
        return CUDNN_STATUS_BAD_PARAM;
    activation->swish_beta = beta;
    return CUDNN_STATUS_SUCCESS;
}

struct pointwise activation_function(cudnnActivationDescriptor_t activation)
{
    static const cudnnPointwiseMode_t modes[] = {
        [CUDNN_ACTIVATION_SIGMOID] = CUDNN_POINTWISE_SIGMOID_FWD,
        [CUDNN_ACTIVATION_RELU] = CUDNN_POINTWISE_RELU_FWD,
        [CUDNN_ACTIVATION_TANH] = CUDNN_POINTWISE_TANH_FWD,
        [CUDNN_ACTIVATION_CLIPPED_RELU] = CUDNN_POINTWISE_RELU_FWD,
        [CUDNN_ACTIVATION_ELU] = CUDNN_POINTWISE_ELU_FWD,
        [CUDNN_ACTIVATION_IDENTITY] = CUDNN_POINTWISE_IDENTITY,
        [CUDNN_ACTIVATION_SWISH] = CUDNN_POINTWISE_SWISH_FWD,
    };
    struct pointwise function = pointwise_of(modes[activation->mode]);
    function.drops_nan = activation->drops_nan;
    function.coefficient = activation->mode == CUDNN_ACTIVATION_SWISH ? activation->swish_beta
                                                                      : activation->coefficient;
    if (activation->mode == CUDNN_ACTIVATION_CLIPPED_RELU)
        function.upper_clip = activation->coefficient;
    return function;
}

enum {
    RESULT,
    A,
    B
};

static cudnnStatus_t submit_step(cudnnHandle_t handle, struct steps *steps, struct step step)
{
    cudnnStatus_t status = steps_add(steps, step);
    return status ? status : steps_submit(handle, steps);
}

static cudnnStatus_t submit_function(cudnnHandle_t handle, struct pointwise function,
                                     struct work_operand a, struct work_operand result)
{
    struct steps steps = {.work.operands = {[RESULT] = result, [A] = a}};
    return submit_step(handle, &steps, step_pointwise(function, A, 1, A, 1, RESULT));
}

cudnnStatus_t cudnnActivationForward(cudnnHandle_t handle, cudnnActivationDescriptor_t activation,
                                     LAYER_FORWARD_PARAMETERS)
{
    if (!activation || activation->mode == CUDNN_ACTIVATION_IDENTITY || !x_shape || !y_shape ||
        !tensors_match(&x_shape->tensor, &y_shape->tensor))
        return CUDNN_STATUS_BAD_PARAM;
    return submit_function(handle, activation_function(activation), work_input(x_shape->tensor, x),
                           work_scaled(y_shape->tensor, y, alpha, beta));
}

struct activation_gradient {
    struct work work;
    struct pointwise function;
};

static bool differentiate(const struct work *work, struct context *context, double *const values[])
{
    (void)context;
    const struct pointwise *function = &((const struct activation_gradient *)work)->function;
    for (uint64_t i = tensor_count(&work->operands[LAYER_X].tensor, 0); i--;)
        values[LAYER_DX][i] =
            values[LAYER_DY][i] * pointwise_slope(function, values[LAYER_X][i], values[LAYER_Y][i]);
    return true;
}

cudnnStatus_t cudnnActivationBackward(cudnnHandle_t handle, cudnnActivationDescriptor_t activation,
                                      LAYER_BACKWARD_PARAMETERS)
{
    struct activation_gradient call = {.work = LAYER_BACKWARD(differentiate)};
    if (!activation || activation->mode == CUDNN_ACTIVATION_IDENTITY ||
        !layer_keeps_shape(&call.work))
        return CUDNN_STATUS_BAD_PARAM;
    call.function = activation_function(activation);
    return work_submit(handle, &call.work, sizeof call);
}

static cudnnStatus_t submit_copy(cudnnHandle_t handle, LAYER_FORWARD_PARAMETERS)
{
    return submit_function(handle, pointwise_of(CUDNN_POINTWISE_IDENTITY),
                           work_input(x_shape->tensor, x),
                           work_scaled(y_shape->tensor, y, alpha, beta));
}

cudnnStatus_t cudnnAddTensor(cudnnHandle_t handle, LAYER_FORWARD_PARAMETERS)
{
    if (!x_shape || !y_shape || x_shape->tensor.type != y_shape->tensor.type)
        return CUDNN_STATUS_BAD_PARAM;
    return submit_copy(handle, alpha, x_shape, x, beta, y_shape, y);
}

cudnnStatus_t cudnnTransformTensor(cudnnHandle_t handle, LAYER_FORWARD_PARAMETERS)
{
    if (!x_shape || !y_shape || !tensor_sizes_match(&x_shape->tensor, &y_shape->tensor))
        return CUDNN_STATUS_BAD_PARAM;
    return submit_copy(handle, alpha, x_shape, x, beta, y_shape, y);
}

cudnnStatus_t cudnnScaleTensor(cudnnHandle_t handle, cudnnTensorDescriptor_t shape, void *y,
                               const void *alpha)
{
    if (!shape || !alpha)
        return CUDNN_STATUS_BAD_PARAM;
    struct steps steps = {
        .work.operands = {work_output(shape->tensor, y, 0, work_scalar(&shape->tensor, alpha))}};
    return steps_submit(handle, &steps);
}

static void put_constant(struct steps *steps, int place, double value)
{
    struct tensor one = steps->work.operands[RESULT].tensor;
    for (int i = 0; i < one.rank; i++)
        one.sizes[i] = 1;
    steps->work.operands[place] = work_temporary(one);
    steps->constants[place] = value;
}

cudnnStatus_t cudnnSetTensor(cudnnHandle_t handle, cudnnTensorDescriptor_t shape, void *y,
                             const void *value)
{
    if (!shape || !value)
        return CUDNN_STATUS_BAD_PARAM;
    struct steps steps = {.work.operands = {[RESULT] = work_output(shape->tensor, y, 1, 0)}};
    put_constant(&steps, A, dnn_value(shape->tensor.type, value));
    return submit_step(handle, &steps,
                       step_pointwise(pointwise_of(CUDNN_POINTWISE_IDENTITY), A, 1, A, 1, RESULT));
}

cudnnStatus_t cudnnSetOpTensorDescriptor(cudnnOpTensorDescriptor_t descriptor,
                                         cudnnOpTensorOp_t operation, cudnnDataType_t compute,
                                         cudnnNanPropagation_t nan)
{
    (void)compute;
    if (!descriptor || operation > CUDNN_OP_TENSOR_NOT || nan > CUDNN_PROPAGATE_NAN)
        return CUDNN_STATUS_BAD_PARAM;
    *descriptor = (struct cudnnOpTensorStruct){operation, nan == CUDNN_NOT_PROPAGATE_NAN};
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnOpTensor(cudnnHandle_t handle, cudnnOpTensorDescriptor_t descriptor,
                            const void *a_scale, cudnnTensorDescriptor_t a_shape, const void *a,
                            const void *b_scale, cudnnTensorDescriptor_t b_shape, const void *b,
                            const void *beta, cudnnTensorDescriptor_t c_shape, void *c)
{
    static const cudnnPointwiseMode_t modes[] = {
        [CUDNN_OP_TENSOR_ADD] = CUDNN_POINTWISE_ADD,   [CUDNN_OP_TENSOR_MUL] = CUDNN_POINTWISE_MUL,
        [CUDNN_OP_TENSOR_MIN] = CUDNN_POINTWISE_MIN,   [CUDNN_OP_TENSOR_MAX] = CUDNN_POINTWISE_MAX,
        [CUDNN_OP_TENSOR_SQRT] = CUDNN_POINTWISE_SQRT, [CUDNN_OP_TENSOR_NOT] = CUDNN_POINTWISE_SUB,
    };
    if (!descriptor || !a_scale || !b_scale || !beta || !a_shape || !c_shape ||
        !tensor_sizes_match(&a_shape->tensor, &c_shape->tensor))
        return CUDNN_STATUS_BAD_PARAM;
    const struct tensor *result = &c_shape->tensor;
    struct pointwise function = pointwise_of(modes[descriptor->operation]);
    function.drops_nan = descriptor->drops_nan;
    struct steps steps = {
        .work.operands = {[RESULT] = work_output(*result, c, 1, work_scalar(result, beta)),
                          [A] = work_input(a_shape->tensor, a)}};
    struct step step = step_pointwise(function, A, work_scalar(result, a_scale), B,
                                      work_scalar(result, b_scale), RESULT);
    if (descriptor->operation < CUDNN_OP_TENSOR_SQRT)
        steps.work.operands[B] = work_input(TENSOR_OF(b_shape), b);
    else
        put_constant(&steps, B, 1);
    if (descriptor->operation == CUDNN_OP_TENSOR_NOT)
        step = step_pointwise(function, B, 1, A, step.scales[0], RESULT);
    return submit_step(handle, &steps, step);
}
