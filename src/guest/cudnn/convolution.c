/* Convolutions in each direction, and the questions about their algorithms. */
#include "forwarders.h"
#include "guest/cudnn/algorithms.h"

/* Here x, w and y stand for their gradients too. */
#define DESCRIPTORS .descriptors[DNN_FILTER] = filter, .descriptors[DNN_CONVOLUTION] = convolution
#define SHAPES DESCRIPTORS, .operands = {SHAPE(X, x), SHAPE(Y, y)}
#define OPERANDS(...)                     \
    DESCRIPTORS,                          \
        .workspace_size = workspace_size, \
        .operands = {TENSOR(X, x), TENSOR(Y, y), AT(W, w), AT(WORKSPACE, workspace), __VA_ARGS__}

cudnnStatus_t bare_cudnnConvolutionForward(cudnnHandle_t handle, const void *alpha,
                                           cudnnTensorDescriptor_t x_shape, const void *x,
                                           cudnnFilterDescriptor_t filter, const void *w,
                                           cudnnConvolutionDescriptor_t convolution,
                                           cudnnConvolutionFwdAlgo_t algorithm, void *workspace,
                                           size_t workspace_size, const void *beta,
                                           cudnnTensorDescriptor_t y_shape, void *y)
{
    return dnn_request_submit(handle, DNN_REQUEST(DNN_CONVOLVE, .variant = algorithm,
                                                  .scalars = {alpha, beta}, OPERANDS()));
}

cudnnStatus_t bare_cudnnGetConvolutionForwardWorkspaceSize(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x_shape, cudnnFilterDescriptor_t filter,
    cudnnConvolutionDescriptor_t convolution, cudnnTensorDescriptor_t y_shape,
    cudnnConvolutionFwdAlgo_t algorithm, size_t *size)
{
    return dnn_request_measure(handle, size,
                               DNN_REQUEST(DNN_CONVOLVE, .variant = algorithm, SHAPES));
}

cudnnStatus_t bare_cudnnGetConvolutionForwardAlgorithmMaxCount(cudnnHandle_t handle, int *count)
{
    return dnn_algorithms_count(handle, count, DNN_REQUEST(DNN_CONVOLVE));
}

cudnnStatus_t bare_cudnnGetConvolutionForwardAlgorithm_v7(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x_shape, cudnnFilterDescriptor_t filter,
    cudnnConvolutionDescriptor_t convolution, cudnnTensorDescriptor_t y_shape, int wanted,
    int *count, cudnnConvolutionFwdAlgoPerf_t *results)
{
    return dnn_algorithms_rank(handle, wanted, count, results, DNN_REQUEST(DNN_CONVOLVE, SHAPES));
}

cudnnStatus_t bare_cudnnFindConvolutionForwardAlgorithm(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x_shape, cudnnFilterDescriptor_t filter,
    cudnnConvolutionDescriptor_t convolution, cudnnTensorDescriptor_t y_shape, int wanted,
    int *count, cudnnConvolutionFwdAlgoPerf_t *results)
{
    return dnn_algorithms_time_in_own_memory(handle, wanted, count, results,
                                             DNN_REQUEST(DNN_CONVOLVE, SHAPES));
}

cudnnStatus_t bare_cudnnFindConvolutionForwardAlgorithmEx(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x_shape, const void *x,
    cudnnFilterDescriptor_t filter, const void *w, cudnnConvolutionDescriptor_t convolution,
    cudnnTensorDescriptor_t y_shape, void *y, int wanted, int *count,
    cudnnConvolutionFwdAlgoPerf_t *results, void *workspace, size_t workspace_size)
{
    return dnn_algorithms_time(handle, wanted, count, results,
                               DNN_REQUEST(DNN_CONVOLVE, OPERANDS()));
}

cudnnStatus_t bare_cudnnConvolutionBackwardData(
    cudnnHandle_t handle, const void *alpha, cudnnFilterDescriptor_t filter, const void *w,
    cudnnTensorDescriptor_t y_shape, const void *y, cudnnConvolutionDescriptor_t convolution,
    cudnnConvolutionBwdDataAlgo_t algorithm, void *workspace, size_t workspace_size,
    const void *beta, cudnnTensorDescriptor_t x_shape, void *x)
{
    return dnn_request_submit(handle, DNN_REQUEST(DNN_CONVOLVE_BACKWARD_DATA, .variant = algorithm,
                                                  .scalars = {alpha, beta}, OPERANDS()));
}

cudnnStatus_t bare_cudnnGetConvolutionBackwardDataWorkspaceSize(
    cudnnHandle_t handle, cudnnFilterDescriptor_t filter, cudnnTensorDescriptor_t y_shape,
    cudnnConvolutionDescriptor_t convolution, cudnnTensorDescriptor_t x_shape,
    cudnnConvolutionBwdDataAlgo_t algorithm, size_t *size)
{
    return dnn_request_measure(
        handle, size, DNN_REQUEST(DNN_CONVOLVE_BACKWARD_DATA, .variant = algorithm, SHAPES));
}

cudnnStatus_t bare_cudnnGetConvolutionBackwardDataAlgorithmMaxCount(cudnnHandle_t handle,
                                                                    int *count)
{
    return dnn_algorithms_count(handle, count, DNN_REQUEST(DNN_CONVOLVE_BACKWARD_DATA));
}

cudnnStatus_t bare_cudnnGetConvolutionBackwardDataAlgorithm_v7(
    cudnnHandle_t handle, cudnnFilterDescriptor_t filter, cudnnTensorDescriptor_t y_shape,
    cudnnConvolutionDescriptor_t convolution, cudnnTensorDescriptor_t x_shape, int wanted,
    int *count, cudnnConvolutionBwdDataAlgoPerf_t *results)
{
    return dnn_algorithms_rank(handle, wanted, count, results,
                               DNN_REQUEST(DNN_CONVOLVE_BACKWARD_DATA, SHAPES));
}

cudnnStatus_t bare_cudnnFindConvolutionBackwardDataAlgorithm(
    cudnnHandle_t handle, cudnnFilterDescriptor_t filter, cudnnTensorDescriptor_t y_shape,
    cudnnConvolutionDescriptor_t convolution, cudnnTensorDescriptor_t x_shape, int wanted,
    int *count, cudnnConvolutionBwdDataAlgoPerf_t *results)
{
    return dnn_algorithms_time_in_own_memory(handle, wanted, count, results,
                                             DNN_REQUEST(DNN_CONVOLVE_BACKWARD_DATA, SHAPES));
}

cudnnStatus_t bare_cudnnFindConvolutionBackwardDataAlgorithmEx(
    cudnnHandle_t handle, cudnnFilterDescriptor_t filter, const void *w,
    cudnnTensorDescriptor_t y_shape, const void *y, cudnnConvolutionDescriptor_t convolution,
    cudnnTensorDescriptor_t x_shape, void *x, int wanted, int *count,
    cudnnConvolutionBwdDataAlgoPerf_t *results, void *workspace, size_t workspace_size)
{
    return dnn_algorithms_time(handle, wanted, count, results,
                               DNN_REQUEST(DNN_CONVOLVE_BACKWARD_DATA, OPERANDS()));
}

cudnnStatus_t bare_cudnnConvolutionBackwardFilter(
    cudnnHandle_t handle, const void *alpha, cudnnTensorDescriptor_t x_shape, const void *x,
    cudnnTensorDescriptor_t y_shape, const void *y, cudnnConvolutionDescriptor_t convolution,
    cudnnConvolutionBwdFilterAlgo_t algorithm, void *workspace, size_t workspace_size,
    const void *beta, cudnnFilterDescriptor_t filter, void *w)
{
    return dnn_request_submit(handle,
                              DNN_REQUEST(DNN_CONVOLVE_BACKWARD_FILTER, .variant = algorithm,
                                          .scalars = {alpha, beta}, OPERANDS()));
}

cudnnStatus_t bare_cudnnGetConvolutionBackwardFilterWorkspaceSize(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x_shape, cudnnTensorDescriptor_t y_shape,
    cudnnConvolutionDescriptor_t convolution, cudnnFilterDescriptor_t filter,
    cudnnConvolutionBwdFilterAlgo_t algorithm, size_t *size)
{
    return dnn_request_measure(
        handle, size, DNN_REQUEST(DNN_CONVOLVE_BACKWARD_FILTER, .variant = algorithm, SHAPES));
}

cudnnStatus_t bare_cudnnGetConvolutionBackwardFilterAlgorithmMaxCount(cudnnHandle_t handle,
                                                                      int *count)
{
    return dnn_algorithms_count(handle, count, DNN_REQUEST(DNN_CONVOLVE_BACKWARD_FILTER));
}

cudnnStatus_t bare_cudnnGetConvolutionBackwardFilterAlgorithm_v7(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x_shape, cudnnTensorDescriptor_t y_shape,
    cudnnConvolutionDescriptor_t convolution, cudnnFilterDescriptor_t filter, int wanted,
    int *count, cudnnConvolutionBwdFilterAlgoPerf_t *results)
{
    return dnn_algorithms_rank(handle, wanted, count, results,
                               DNN_REQUEST(DNN_CONVOLVE_BACKWARD_FILTER, SHAPES));
}

cudnnStatus_t bare_cudnnFindConvolutionBackwardFilterAlgorithm(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x_shape, cudnnTensorDescriptor_t y_shape,
    cudnnConvolutionDescriptor_t convolution, cudnnFilterDescriptor_t filter, int wanted,
    int *count, cudnnConvolutionBwdFilterAlgoPerf_t *results)
{
    return dnn_algorithms_time_in_own_memory(handle, wanted, count, results,
                                             DNN_REQUEST(DNN_CONVOLVE_BACKWARD_FILTER, SHAPES));
}

cudnnStatus_t bare_cudnnFindConvolutionBackwardFilterAlgorithmEx(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x_shape, const void *x,
    cudnnTensorDescriptor_t y_shape, const void *y, cudnnConvolutionDescriptor_t convolution,
    cudnnFilterDescriptor_t filter, void *w, int wanted, int *count,
    cudnnConvolutionBwdFilterAlgoPerf_t *results, void *workspace, size_t workspace_size)
{
    return dnn_algorithms_time(handle, wanted, count, results,
                               DNN_REQUEST(DNN_CONVOLVE_BACKWARD_FILTER, OPERANDS()));
}

cudnnStatus_t bare_cudnnConvolutionBackwardBias(cudnnHandle_t handle, const void *alpha,
                                                cudnnTensorDescriptor_t y_shape, const void *y,
                                                const void *beta,
                                                cudnnTensorDescriptor_t bias_shape, void *bias)
{
    return dnn_request_submit(handle,
                              DNN_REQUEST(DNN_CONVOLVE_BACKWARD_BIAS, .scalars = {alpha, beta},
                                          .operands = {TENSOR(Y, y), TENSOR(BIAS, bias)}));
}

cudnnStatus_t bare_cudnnConvolutionBiasActivationForward(
    cudnnHandle_t handle, const void *alpha, cudnnTensorDescriptor_t x_shape, const void *x,
    cudnnFilterDescriptor_t filter, const void *w, cudnnConvolutionDescriptor_t convolution,
    cudnnConvolutionFwdAlgo_t algorithm, void *workspace, size_t workspace_size,
    const void *z_alpha, cudnnTensorDescriptor_t z_shape, const void *z,
    cudnnTensorDescriptor_t bias_shape, const void *bias, cudnnActivationDescriptor_t activation,
    cudnnTensorDescriptor_t y_shape, void *y)
{
    return dnn_request_submit(handle, DNN_REQUEST(DNN_CONVOLVE_AND_ACTIVATE, .variant = algorithm,
                                                  .scalars = {alpha, z_alpha},
                                                  .descriptors[DNN_ACTIVATION] = activation,
                                                  OPERANDS(TENSOR(Z, z), TENSOR(BIAS, bias))));
}
