/* Batch normalisation. The descriptor of the bias serves for the scale and the statistics too. */
#include "forwarders.h"
#include "guest/cudnn/descriptors.h"
#include "guest/cudnn/request.h"
#include "guest/cudnn/tensor.h"

#define INPUTS                                                                        \
    TENSOR(X, x), TENSOR(Y, y), TENSOR(BIAS, bias), AT(SCALE, scale), AT(MEAN, mean), \
        AT(VARIANCE, variance)
#define GRADIENTS                                                                       \
    TENSOR(X, x), TENSOR(DX, dx), TENSOR(DY, dy), AT(SCALE, scale), AT(DSCALE, dscale), \
        AT(DBIAS, dbias)
#define SAVED AT(SAVED_MEAN, saved_mean), AT(SAVED_VARIANCE, saved_variance)
#define ROOM AT(WORKSPACE, workspace), AT(RESERVE, reserve)

cudnnStatus_t bare_cudnnDeriveBNTensorDescriptor(cudnnTensorDescriptor_t derived,
                                                 cudnnTensorDescriptor_t x_shape,
                                                 cudnnBatchNormMode_t mode)
{
    const struct dnn_tensor *x = dnn_tensor_of(x_shape);
    if (!x || mode > CUDNN_BATCHNORM_SPATIAL_PERSISTENT)
        return dnn_out_of_range();
    int dimensions[CUDNN_DIM_MAX];
    for (int i = 0; i < x->rank; i++)
        dimensions[i] =
            i == 1 || (i && mode == CUDNN_BATCHNORM_PER_ACTIVATION) ? x->dimensions[i] : 1;
    cudnnDataType_t type = x->type == CUDNN_DATA_DOUBLE ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
    return bare_cudnnSetTensorNdDescriptorEx(derived, CUDNN_TENSOR_NCHW, type, x->rank, dimensions);
}

cudnnStatus_t bare_cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t operations,
    cudnnTensorDescriptor_t x_shape, cudnnTensorDescriptor_t z_shape,
    cudnnTensorDescriptor_t y_shape, cudnnTensorDescriptor_t bias_shape,
    cudnnActivationDescriptor_t activation, size_t *size)
{
    return dnn_request_measure(
        handle, size,
        DNN_REQUEST(DNN_NORM_TRAINING_EX, .mode = mode, .variant = operations,
                    .descriptors[DNN_ACTIVATION] = activation,
                    .operands = {SHAPE(X, x), SHAPE(Z, z), SHAPE(Y, y), SHAPE(BIAS, bias)}));
}

cudnnStatus_t bare_cudnnGetBatchNormalizationBackwardExWorkspaceSize(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t operations,
    cudnnTensorDescriptor_t x_shape, cudnnTensorDescriptor_t y_shape,
    cudnnTensorDescriptor_t dy_shape, cudnnTensorDescriptor_t dz_shape,
    cudnnTensorDescriptor_t dx_shape, cudnnTensorDescriptor_t bias_shape,
    cudnnActivationDescriptor_t activation, size_t *size)
{
    return dnn_request_measure(
        handle, size,
        DNN_REQUEST(DNN_NORM_BACKWARD_EX, .mode = mode, .variant = operations,
                    .descriptors[DNN_ACTIVATION] = activation,
                    .operands = {SHAPE(X, x), SHAPE(Y, y), SHAPE(DY, dy), SHAPE(Z, dz),
                                 SHAPE(DX, dx), SHAPE(BIAS, bias)}));
}

cudnnStatus_t bare_cudnnGetBatchNormalizationTrainingExReserveSpaceSize(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t operations,
    cudnnActivationDescriptor_t activation, cudnnTensorDescriptor_t x_shape, size_t *size)
{
    return dnn_request_measure(handle, size,
                               DNN_REQUEST(DNN_NORM_RESERVE, .mode = mode, .variant = operations,
                                           .descriptors[DNN_ACTIVATION] = activation,
                                           .operands = {SHAPE(X, x)}));
}

cudnnStatus_t bare_cudnnBatchNormalizationForwardInference(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, const void *alpha, const void *beta,
    cudnnTensorDescriptor_t x_shape, const void *x, cudnnTensorDescriptor_t y_shape, void *y,
    cudnnTensorDescriptor_t bias_shape, const void *scale, const void *bias, const void *mean,
    const void *variance, double epsilon)
{
    return dnn_request_submit(handle, DNN_REQUEST(DNN_NORM_INFERENCE, .mode = mode,
                                                  .scalars = {alpha, beta}, .operands = {INPUTS},
                                                  .epsilon = epsilon));
}

cudnnStatus_t bare_cudnnBatchNormalizationForwardTraining(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, const void *alpha, const void *beta,
    cudnnTensorDescriptor_t x_shape, const void *x, cudnnTensorDescriptor_t y_shape, void *y,
    cudnnTensorDescriptor_t bias_shape, const void *scale, const void *bias, double average_factor,
    void *mean, void *variance, double epsilon, void *saved_mean, void *saved_variance)
{
    return dnn_request_submit(handle,
                              DNN_REQUEST(DNN_NORM_TRAINING, .mode = mode, .scalars = {alpha, beta},
                                          .operands = {INPUTS, SAVED}, .epsilon = epsilon,
                                          .average_factor = average_factor));
}

cudnnStatus_t bare_cudnnBatchNormalizationForwardTrainingEx(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t operations,
    const void *alpha, const void *beta, cudnnTensorDescriptor_t x_shape, const void *x,
    cudnnTensorDescriptor_t z_shape, const void *z, cudnnTensorDescriptor_t y_shape, void *y,
    cudnnTensorDescriptor_t bias_shape, const void *scale, const void *bias, double average_factor,
    void *mean, void *variance, double epsilon, void *saved_mean, void *saved_variance,
    cudnnActivationDescriptor_t activation, void *workspace, size_t workspace_size, void *reserve,
    size_t reserve_size)
{
    return dnn_request_submit(
        handle, DNN_REQUEST(DNN_NORM_TRAINING_EX, .mode = mode, .variant = operations,
                            .descriptors[DNN_ACTIVATION] = activation, .scalars = {alpha, beta},
                            .operands = {INPUTS, TENSOR(Z, z), SAVED, ROOM}, .epsilon = epsilon,
                            .average_factor = average_factor, .workspace_size = workspace_size,
                            .reserve_size = reserve_size));
}

cudnnStatus_t bare_cudnnBatchNormalizationBackward(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, const void *alpha, const void *beta,
    const void *bias_alpha, const void *bias_beta, cudnnTensorDescriptor_t x_shape, const void *x,
    cudnnTensorDescriptor_t dy_shape, const void *dy, cudnnTensorDescriptor_t dx_shape, void *dx,
    cudnnTensorDescriptor_t bias_shape, const void *scale, void *dscale, void *dbias,
    double epsilon, const void *saved_mean, const void *saved_variance)
{
    return dnn_request_submit(handle, DNN_REQUEST(DNN_NORM_BACKWARD, .mode = mode,
                                                  .scalars = {alpha, beta, bias_alpha, bias_beta},
                                                  .operands = {GRADIENTS, SHAPE(BIAS, bias), SAVED},
                                                  .epsilon = epsilon));
}

cudnnStatus_t bare_cudnnBatchNormalizationBackwardEx(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t operations,
    const void *alpha, const void *beta, const void *bias_alpha, const void *bias_beta,
    cudnnTensorDescriptor_t x_shape, const void *x, cudnnTensorDescriptor_t y_shape, const void *y,
    cudnnTensorDescriptor_t dy_shape, const void *dy, cudnnTensorDescriptor_t dz_shape, void *dz,
    cudnnTensorDescriptor_t dx_shape, void *dx, cudnnTensorDescriptor_t bias_shape,
    const void *scale, const void *bias, void *dscale, void *dbias, double epsilon,
    const void *saved_mean, const void *saved_variance, cudnnActivationDescriptor_t activation,
    void *workspace, size_t workspace_size, void *reserve, size_t reserve_size)
{
    return dnn_request_submit(handle,
                              DNN_REQUEST(DNN_NORM_BACKWARD_EX, .mode = mode, .variant = operations,
                                          .descriptors[DNN_ACTIVATION] = activation,
                                          .scalars = {alpha, beta, bias_alpha, bias_beta},
                                          .operands = {GRADIENTS, TENSOR(Y, y), TENSOR(Z, dz),
                                                       TENSOR(BIAS, bias), SAVED, ROOM},
                                          .epsilon = epsilon, .workspace_size = workspace_size,
                                          .reserve_size = reserve_size));
}
