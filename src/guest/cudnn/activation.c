/* Activations, softmax, and local response normalisation. */
#include "forwarders.h"
#include "guest/cudnn/descriptors.h"
#include "guest/cudnn/request.h"

cudnnStatus_t bare_cudnnCreateActivationDescriptor(cudnnActivationDescriptor_t *made)
{
    return DNN_CREATE(made, DNN_ACTIVATION, dnn_activation, .swish_beta = 1);
}

cudnnStatus_t bare_cudnnDestroyActivationDescriptor(cudnnActivationDescriptor_t handle)
{
    return dnn_descriptor_destroy(handle, DNN_TAG(DNN_ACTIVATION));
}

cudnnStatus_t bare_cudnnSetActivationDescriptor(cudnnActivationDescriptor_t handle,
                                                cudnnActivationMode_t mode,
                                                cudnnNanPropagation_t nans, double coefficient)
{
    struct dnn_activation *held = dnn_contents(handle, DNN_ACTIVATION);
    if (!held || mode > CUDNN_ACTIVATION_SWISH || nans > CUDNN_PROPAGATE_NAN)
        return dnn_out_of_range();
    *held = (struct dnn_activation){coefficient, held->swish_beta, mode, nans};
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t bare_cudnnGetActivationDescriptor(cudnnActivationDescriptor_t handle,
                                                cudnnActivationMode_t *mode,
                                                cudnnNanPropagation_t *nans, double *coefficient)
{
    const struct dnn_activation *held = dnn_contents(handle, DNN_ACTIVATION);
    if (!held || !mode || !nans || !coefficient)
        return dnn_out_of_range();
    *mode = held->mode;
    *nans = held->nans;
    *coefficient = held->coefficient;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t bare_cudnnSetActivationDescriptorSwishBeta(cudnnActivationDescriptor_t handle,
                                                         double beta)
{
    struct dnn_activation *held = dnn_contents(handle, DNN_ACTIVATION);
    if (!held)
        return dnn_out_of_range();
    held->swish_beta = beta;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t bare_cudnnGetActivationDescriptorSwishBeta(cudnnActivationDescriptor_t handle,
                                                         double *beta)
{
    const struct dnn_activation *held = dnn_contents(handle, DNN_ACTIVATION);
    if (!held || !beta)
        return dnn_out_of_range();
    *beta = held->swish_beta;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t bare_cudnnActivationForward(cudnnHandle_t handle,
                                          cudnnActivationDescriptor_t activation, const void *alpha,
                                          cudnnTensorDescriptor_t x_shape, const void *x,
                                          const void *beta, cudnnTensorDescriptor_t y_shape,
                                          void *y)
{
    return dnn_request_submit(handle, DNN_REQUEST(DNN_ACTIVATE, .scalars = {alpha, beta},
                                                  .descriptors[DNN_ACTIVATION] = activation,
                                                  .operands = {TENSOR(X, x), TENSOR(Y, y)}));
}

cudnnStatus_t bare_cudnnActivationBackward(cudnnHandle_t handle,
                                           cudnnActivationDescriptor_t activation,
                                           const void *alpha, cudnnTensorDescriptor_t y_shape,
                                           const void *y, cudnnTensorDescriptor_t dy_shape,
                                           const void *dy, cudnnTensorDescriptor_t x_shape,
                                           const void *x, const void *beta,
                                           cudnnTensorDescriptor_t dx_shape, void *dx)
{
    return dnn_request_submit(handle, DNN_REQUEST(DNN_ACTIVATE_BACKWARD, .scalars = {alpha, beta},
                                                  .descriptors[DNN_ACTIVATION] = activation,
                                                  .operands = {TENSOR(X, x), TENSOR(Y, y),
                                                               TENSOR(DX, dx), TENSOR(DY, dy)}));
}

cudnnStatus_t bare_cudnnSoftmaxForward(cudnnHandle_t handle, cudnnSoftmaxAlgorithm_t algorithm,
                                       cudnnSoftmaxMode_t mode, const void *alpha,
                                       cudnnTensorDescriptor_t x_shape, const void *x,
                                       const void *beta, cudnnTensorDescriptor_t y_shape, void *y)
{
    return dnn_request_submit(handle, DNN_REQUEST(DNN_SOFTMAX, .mode = mode, .variant = algorithm,
                                                  .scalars = {alpha, beta},
                                                  .operands = {TENSOR(X, x), TENSOR(Y, y)}));
}

cudnnStatus_t bare_cudnnSoftmaxBackward(cudnnHandle_t handle, cudnnSoftmaxAlgorithm_t algorithm,
                                        cudnnSoftmaxMode_t mode, const void *alpha,
                                        cudnnTensorDescriptor_t y_shape, const void *y,
                                        cudnnTensorDescriptor_t dy_shape, const void *dy,
                                        const void *beta, cudnnTensorDescriptor_t dx_shape,
                                        void *dx)
{
    return dnn_request_submit(
        handle, DNN_REQUEST(DNN_SOFTMAX_BACKWARD, .mode = mode, .variant = algorithm,
                            .scalars = {alpha, beta},
                            .operands = {TENSOR(Y, y), TENSOR(DX, dx), TENSOR(DY, dy)}));
}

cudnnStatus_t bare_cudnnCreateLRNDescriptor(cudnnLRNDescriptor_t *made)
{
    return DNN_CREATE(made, DNN_LRN, dnn_lrn, .alpha = 1e-4, .beta = 0.75, .k = 2, .width = 5);
}

cudnnStatus_t bare_cudnnDestroyLRNDescriptor(cudnnLRNDescriptor_t handle)
{
    return dnn_descriptor_destroy(handle, DNN_TAG(DNN_LRN));
}

cudnnStatus_t bare_cudnnSetLRNDescriptor(cudnnLRNDescriptor_t handle, unsigned width, double alpha,
                                         double beta, double k)
{
    struct dnn_lrn *held = dnn_contents(handle, DNN_LRN);
    if (!held || width < CUDNN_LRN_MIN_N || width > CUDNN_LRN_MAX_N || beta < CUDNN_LRN_MIN_BETA ||
        k < CUDNN_LRN_MIN_K)
        return dnn_out_of_range();
    *held = (struct dnn_lrn){alpha, beta, k, width};
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t bare_cudnnGetLRNDescriptor(cudnnLRNDescriptor_t handle, unsigned *width,
                                         double *alpha, double *beta, double *k)
{
    const struct dnn_lrn *held = dnn_contents(handle, DNN_LRN);
    if (!held)
        return dnn_out_of_range();
    if (width)
        *width = held->width;
    if (alpha)
        *alpha = held->alpha;
    if (beta)
        *beta = held->beta;
    if (k)
        *k = held->k;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t bare_cudnnLRNCrossChannelForward(cudnnHandle_t handle, cudnnLRNDescriptor_t lrn,
                                               cudnnLRNMode_t mode, const void *alpha,
                                               cudnnTensorDescriptor_t x_shape, const void *x,
                                               const void *beta, cudnnTensorDescriptor_t y_shape,
                                               void *y)
{
    return dnn_request_submit(
        handle, DNN_REQUEST(DNN_LRN_FORWARD, .mode = mode, .scalars = {alpha, beta},
                            .descriptors[DNN_LRN] = lrn, .operands = {TENSOR(X, x), TENSOR(Y, y)}));
}

cudnnStatus_t bare_cudnnLRNCrossChannelBackward(cudnnHandle_t handle, cudnnLRNDescriptor_t lrn,
                                                cudnnLRNMode_t mode, const void *alpha,
                                                cudnnTensorDescriptor_t y_shape, const void *y,
                                                cudnnTensorDescriptor_t dy_shape, const void *dy,
                                                cudnnTensorDescriptor_t x_shape, const void *x,
                                                const void *beta, cudnnTensorDescriptor_t dx_shape,
                                                void *dx)
{
    return dnn_request_submit(
        handle,
        DNN_REQUEST(DNN_LRN_BACKWARD, .mode = mode, .scalars = {alpha, beta},
                    .descriptors[DNN_LRN] = lrn,
                    .operands = {TENSOR(X, x), TENSOR(Y, y), TENSOR(DX, dx), TENSOR(DY, dy)}));
}
