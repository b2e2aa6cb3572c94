/* Pooling. */
#include "forwarders.h"
#include "guest/cudnn/descriptors.h"
#include "guest/cudnn/request.h"
#include "guest/cudnn/tensor.h"

cudnnStatus_t bare_cudnnCreatePoolingDescriptor(cudnnPoolingDescriptor_t *made)
{
    return DNN_CREATE(made, DNN_POOLING, dnn_pooling, 0);
}

cudnnStatus_t bare_cudnnDestroyPoolingDescriptor(cudnnPoolingDescriptor_t handle)
{
    return dnn_descriptor_destroy(handle, DNN_TAG(DNN_POOLING));
}

cudnnStatus_t bare_cudnnSetPoolingNdDescriptor(cudnnPoolingDescriptor_t handle,
                                               cudnnPoolingMode_t mode, cudnnNanPropagation_t nans,
                                               int rank, const int window[], const int pads[],
                                               const int strides[])
{
    struct dnn_pooling *held = dnn_contents(handle, DNN_POOLING);
    if (rank > DNN_MOST_SPATIAL)
        return dnn_refuse(CUDNN_STATUS_NOT_SUPPORTED, "a window has at most 6 dimensions");
    if (!held || mode > CUDNN_POOLING_MAX_DETERMINISTIC || nans > CUDNN_PROPAGATE_NAN || rank < 1 ||
        !pads || !dnn_all_at_least(window, rank, 1) || !dnn_all_at_least(strides, rank, 1))
        return dnn_out_of_range();
    *held = (struct dnn_pooling){.mode = mode, .nans = nans, .rank = rank};
    memcpy(held->window, window, rank * sizeof(int));
    memcpy(held->pads, pads, rank * sizeof(int));
    memcpy(held->strides, strides, rank * sizeof(int));
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t bare_cudnnSetPooling2dDescriptor(cudnnPoolingDescriptor_t handle,
                                               cudnnPoolingMode_t mode, cudnnNanPropagation_t nans,
                                               int height, int width, int h_pad, int w_pad,
                                               int h_stride, int w_stride)
{
    return bare_cudnnSetPoolingNdDescriptor(handle, mode, nans, 2, (int[]){height, width},
                                            (int[]){h_pad, w_pad}, (int[]){h_stride, w_stride});
}

cudnnStatus_t bare_cudnnGetPoolingNdDescriptor(cudnnPoolingDescriptor_t handle, int wanted,
                                               cudnnPoolingMode_t *mode,
                                               cudnnNanPropagation_t *nans, int *rank, int window[],
                                               int pads[], int strides[])
{
    const struct dnn_pooling *held = dnn_contents(handle, DNN_POOLING);
    if (!held || !mode || !nans || !rank || !window || !pads || !strides)
        return dnn_out_of_range();
    *mode = held->mode;
    *nans = held->nans;
    *rank = held->rank;
    dnn_give_first(window, held->window, held->rank, wanted);
    dnn_give_first(pads, held->pads, held->rank, wanted);
    dnn_give_first(strides, held->strides, held->rank, wanted);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t bare_cudnnGetPooling2dDescriptor(cudnnPoolingDescriptor_t handle,
                                               cudnnPoolingMode_t *mode,
                                               cudnnNanPropagation_t *nans, int *height, int *width,
                                               int *h_pad, int *w_pad, int *h_stride, int *w_stride)
{
    int rank, pairs[6] = {0};
    cudnnStatus_t status =
        bare_cudnnGetPoolingNdDescriptor(handle, 2, mode, nans, &rank, pairs, pairs + 2, pairs + 4);
    return status ? status
                  : dnn_give_each((int *[]){height, width, h_pad, w_pad, h_stride, w_stride}, pairs,
                                  6);
}

cudnnStatus_t bare_cudnnGetPoolingNdForwardOutputDim(cudnnPoolingDescriptor_t handle,
                                                     cudnnTensorDescriptor_t x_shape, int rank,
                                                     int dimensions[])
{
    const struct dnn_pooling *held = dnn_contents(handle, DNN_POOLING);
    const struct dnn_tensor *x = dnn_tensor_of(x_shape);
    if (!held || !x || !dimensions || rank != x->rank || rank != held->rank + 2)
        return dnn_out_of_range();
    memcpy(dimensions, x->dimensions, 2 * sizeof(int));
    for (int i = 0; i < held->rank; i++)
        dimensions[i + 2] = dnn_window_places(x->dimensions[i + 2], held->pads[i], held->window[i],
                                              held->strides[i]);
    return dnn_all_at_least(dimensions, rank, 1) ? CUDNN_STATUS_SUCCESS : dnn_out_of_range();
}

cudnnStatus_t bare_cudnnGetPooling2dForwardOutputDim(cudnnPoolingDescriptor_t handle,
                                                     cudnnTensorDescriptor_t x_shape, int *n,
                                                     int *c, int *h, int *w)
{
    int dimensions[4] = {0};
    cudnnStatus_t status = bare_cudnnGetPoolingNdForwardOutputDim(handle, x_shape, 4, dimensions);
    return status ? status : dnn_give_each((int *[]){n, c, h, w}, dimensions, 4);
}

cudnnStatus_t bare_cudnnPoolingForward(cudnnHandle_t handle, cudnnPoolingDescriptor_t pooling,
                                       const void *alpha, cudnnTensorDescriptor_t x_shape,
                                       const void *x, const void *beta,
                                       cudnnTensorDescriptor_t y_shape, void *y)
{
    return dnn_request_submit(handle, DNN_REQUEST(DNN_POOL, .scalars = {alpha, beta},
                                                  .descriptors[DNN_POOLING] = pooling,
                                                  .operands = {TENSOR(X, x), TENSOR(Y, y)}));
}

cudnnStatus_t bare_cudnnPoolingBackward(cudnnHandle_t handle, cudnnPoolingDescriptor_t pooling,
                                        const void *alpha, cudnnTensorDescriptor_t y_shape,
                                        const void *y, cudnnTensorDescriptor_t dy_shape,
                                        const void *dy, cudnnTensorDescriptor_t x_shape,
                                        const void *x, const void *beta,
                                        cudnnTensorDescriptor_t dx_shape, void *dx)
{
    return dnn_request_submit(handle, DNN_REQUEST(DNN_POOL_BACKWARD, .scalars = {alpha, beta},
                                                  .descriptors[DNN_POOLING] = pooling,
                                                  .operands = {TENSOR(X, x), TENSOR(Y, y),
                                                               TENSOR(DX, dx), TENSOR(DY, dy)}));
}
