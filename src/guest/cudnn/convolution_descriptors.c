/* The descriptors of filters and convolutions. */
#include "forwarders.h"
#include "guest/cudnn/descriptors.h"
#include "guest/cudnn/tensor.h"

cudnnStatus_t bare_cudnnCreateFilterDescriptor(cudnnFilterDescriptor_t *made)
{
    return DNN_CREATE(made, DNN_FILTER, dnn_filter, 0);
}

cudnnStatus_t bare_cudnnDestroyFilterDescriptor(cudnnFilterDescriptor_t handle)
{
    return dnn_descriptor_destroy(handle, DNN_TAG(DNN_FILTER));
}

cudnnStatus_t bare_cudnnSetFilterNdDescriptor(cudnnFilterDescriptor_t handle, cudnnDataType_t type,
                                              cudnnTensorFormat_t format, int rank,
                                              const int dimensions[])
{
    struct dnn_filter *held = dnn_contents(handle, DNN_FILTER);
    if (rank > CUDNN_DIM_MAX)
        return dnn_refuse(CUDNN_STATUS_NOT_SUPPORTED, "a filter has at most 8 dimensions");
    if (dnn_type_is_vector(type))
        return dnn_unsupported("A cuDNN filter of a vector type, such as CUDNN_DATA_INT8x4,");
    if (!held || !dnn_element_size(type) || type == CUDNN_DATA_INT32 ||
        format > CUDNN_TENSOR_NHWC || rank < 3 || !dnn_all_at_least(dimensions, rank, 1))
        return dnn_out_of_range();
    *held = (struct dnn_filter){.type = type, .format = format, .rank = rank};
    memcpy(held->dimensions, dimensions, rank * sizeof(int));
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t bare_cudnnSetFilter4dDescriptor(cudnnFilterDescriptor_t handle, cudnnDataType_t type,
                                              cudnnTensorFormat_t format, int k, int c, int h,
                                              int w)
{
    return bare_cudnnSetFilterNdDescriptor(handle, type, format, 4, (int[]){k, c, h, w});
}

cudnnStatus_t bare_cudnnGetFilterNdDescriptor(cudnnFilterDescriptor_t handle, int wanted,
                                              cudnnDataType_t *type, cudnnTensorFormat_t *format,
                                              int *rank, int dimensions[])
{
    const struct dnn_filter *held = dnn_contents(handle, DNN_FILTER);
    if (!held || !type || !format || !rank || !dimensions)
        return dnn_out_of_range();
    *type = held->type;
    *format = held->format;
    *rank = held->rank;
    dnn_give_first(dimensions, held->dimensions, CUDNN_DIM_MAX, wanted);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t bare_cudnnGetFilter4dDescriptor(cudnnFilterDescriptor_t handle, cudnnDataType_t *type,
                                              cudnnTensorFormat_t *format, int *k, int *c, int *h,
                                              int *w)
{
    int rank, dimensions[4] = {0};
    cudnnStatus_t status =
        bare_cudnnGetFilterNdDescriptor(handle, 4, type, format, &rank, dimensions);
    return status ? status : dnn_give_each((int *[]){k, c, h, w}, dimensions, 4);
}

cudnnStatus_t bare_cudnnGetFilterSizeInBytes(cudnnFilterDescriptor_t handle, size_t *size)
{
    const struct dnn_filter *held = dnn_contents(handle, DNN_FILTER);
    if (!held || !size)
        return dnn_out_of_range();
    *size = dnn_filter_bytes(held).end;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t bare_cudnnCreateConvolutionDescriptor(cudnnConvolutionDescriptor_t *made)
{
    return DNN_CREATE(made, DNN_CONVOLUTION, dnn_convolution, .groups = 1);
}

cudnnStatus_t bare_cudnnDestroyConvolutionDescriptor(cudnnConvolutionDescriptor_t handle)
{
    return dnn_descriptor_destroy(handle, DNN_TAG(DNN_CONVOLUTION));
}

cudnnStatus_t bare_cudnnSetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t handle, int rank,
                                                   const int pads[], const int strides[],
                                                   const int dilations[],
                                                   cudnnConvolutionMode_t mode,
                                                   cudnnDataType_t type)
{
    struct dnn_convolution *held = dnn_contents(handle, DNN_CONVOLUTION);
    if (rank > DNN_MOST_SPATIAL)
        return dnn_refuse(CUDNN_STATUS_NOT_SUPPORTED, "a convolution has at most 6 dimensions");
    if (!held || rank < 0 || mode > CUDNN_CROSS_CORRELATION ||
        !(dnn_is_real(type) || type == CUDNN_DATA_INT32) || !dnn_all_at_least(pads, rank, 0) ||
        !dnn_all_at_least(strides, rank, 1) || !dnn_all_at_least(dilations, rank, 1))
        return dnn_out_of_range();
    *held = (struct dnn_convolution){
        .mode = mode, .type = type, .math = held->math, .groups = held->groups, .rank = rank};
    memcpy(held->pads, pads, rank * sizeof(int));
    memcpy(held->strides, strides, rank * sizeof(int));
    memcpy(held->dilations, dilations, rank * sizeof(int));
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t bare_cudnnSetConvolution2dDescriptor(cudnnConvolutionDescriptor_t handle, int h_pad,
                                                   int w_pad, int h_stride, int w_stride,
                                                   int h_dilation, int w_dilation,
                                                   cudnnConvolutionMode_t mode,
                                                   cudnnDataType_t type)
{
    return bare_cudnnSetConvolutionNdDescriptor(handle, 2, (int[]){h_pad, w_pad},
                                                (int[]){h_stride, w_stride},
                                                (int[]){h_dilation, w_dilation}, mode, type);
}

cudnnStatus_t bare_cudnnGetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t handle, int wanted,
                                                   int *rank, int pads[], int strides[],
                                                   int dilations[], cudnnConvolutionMode_t *mode,
                                                   cudnnDataType_t *type)
{
    const struct dnn_convolution *held = dnn_contents(handle, DNN_CONVOLUTION);
    if (wanted > DNN_MOST_SPATIAL)
        return dnn_refuse(CUDNN_STATUS_NOT_SUPPORTED, "a convolution has at most 6 dimensions");
    if (!held || wanted < 0 || !rank || !pads || !strides || !dilations || !mode || !type)
        return dnn_out_of_range();
    *rank = held->rank;
    *mode = held->mode;
    *type = held->type;
    memcpy(pads, held->pads, wanted * sizeof(int));
    memcpy(strides, held->strides, wanted * sizeof(int));
    memcpy(dilations, held->dilations, wanted * sizeof(int));
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t bare_cudnnGetConvolution2dDescriptor(cudnnConvolutionDescriptor_t handle, int *h_pad,
                                                   int *w_pad, int *h_stride, int *w_stride,
                                                   int *h_dilation, int *w_dilation,
                                                   cudnnConvolutionMode_t *mode,
                                                   cudnnDataType_t *type)
{
    int rank, pairs[6] = {0};
    cudnnStatus_t status = bare_cudnnGetConvolutionNdDescriptor(handle, 2, &rank, pairs, pairs + 2,
                                                                pairs + 4, mode, type);
    int *each[] = {h_pad, w_pad, h_stride, w_stride, h_dilation, w_dilation};
    return status ? status : dnn_give_each(each, pairs, 6);
}

cudnnStatus_t bare_cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t handle,
                                               cudnnMathType_t math)
{
    struct dnn_convolution *held = dnn_contents(handle, DNN_CONVOLUTION);
    if (!held || math > CUDNN_FMA_MATH)
        return dnn_out_of_range();
    held->math = math;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t bare_cudnnGetConvolutionMathType(cudnnConvolutionDescriptor_t handle,
                                               cudnnMathType_t *math)
{
    const struct dnn_convolution *held = dnn_contents(handle, DNN_CONVOLUTION);
    if (!held || !math)
        return dnn_out_of_range();
    *math = held->math;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t bare_cudnnSetConvolutionGroupCount(cudnnConvolutionDescriptor_t handle, int groups)
{
    struct dnn_convolution *held = dnn_contents(handle, DNN_CONVOLUTION);
    if (!held || groups < 1)
        return dnn_out_of_range();
    held->groups = groups;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t bare_cudnnGetConvolutionGroupCount(cudnnConvolutionDescriptor_t handle, int *groups)
{
    const struct dnn_convolution *held = dnn_contents(handle, DNN_CONVOLUTION);
    if (!held || !groups)
        return dnn_out_of_range();
    *groups = held->groups;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t bare_cudnnGetConvolutionNdForwardOutputDim(cudnnConvolutionDescriptor_t handle,
                                                         cudnnTensorDescriptor_t x_shape,
                                                         cudnnFilterDescriptor_t filter, int rank,
                                                         int dimensions[])
{
    const struct dnn_convolution *held = dnn_contents(handle, DNN_CONVOLUTION);
    const struct dnn_filter *w = dnn_contents(filter, DNN_FILTER);
    const struct dnn_tensor *x = dnn_tensor_of(x_shape);
    if (!held || !w || !x || !dimensions || x->rank != held->rank + 2 || w->rank != x->rank ||
        rank > x->rank || x->dimensions[1] != (int64_t)w->dimensions[1] * held->groups)
        return dnn_out_of_range();
    int found[CUDNN_DIM_MAX] = {x->dimensions[0], w->dimensions[0]};
    for (int i = 0; i < held->rank; i++) {
        int64_t window = (int64_t)(w->dimensions[i + 2] - 1) * held->dilations[i] + 1;
        found[i + 2] =
            dnn_window_places(x->dimensions[i + 2], held->pads[i], window, held->strides[i]);
    }
    dnn_give_first(dimensions, found, x->rank, rank);
    return dnn_all_at_least(found, rank, 1) ? CUDNN_STATUS_SUCCESS : dnn_out_of_range();
}

cudnnStatus_t bare_cudnnGetConvolution2dForwardOutputDim(cudnnConvolutionDescriptor_t handle,
                                                         cudnnTensorDescriptor_t x_shape,
                                                         cudnnFilterDescriptor_t filter, int *n,
                                                         int *c, int *h, int *w)
{
    int dimensions[4] = {0};
    cudnnStatus_t status =
        bare_cudnnGetConvolutionNdForwardOutputDim(handle, x_shape, filter, 4, dimensions);
    return status ? status : dnn_give_each((int *[]){n, c, h, w}, dimensions, 4);
}
