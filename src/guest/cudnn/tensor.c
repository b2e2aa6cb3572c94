#include "guest/cudnn/tensor.h"

#include <string.h>

#include "forwarders.h"
#include "guest/cudnn/library.h"

#define TENSOR_TAG DESCRIPTOR_TAG('d', 't', 1)

struct cudnnTensorStruct {
    uint64_t tag;
    struct dnn_tensor tensor;
};

const struct dnn_tensor *dnn_tensor_of(cudnnTensorDescriptor_t handle)
{
    return descriptor_of(handle, TENSOR_TAG) ? &handle->tensor : NULL;
}

cudnnStatus_t dnn_tensor_store(cudnnTensorDescriptor_t handle, const struct dnn_tensor *tensor)
{
    if (!dnn_tensor_of(handle))
        return CUDNN_STATUS_BAD_PARAM;
    handle->tensor = *tensor;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t bare_cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t *made)
{
    return dnn_descriptor_create(made, TENSOR_TAG, sizeof **made);
}

cudnnStatus_t bare_cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t handle)
{
    return dnn_descriptor_destroy(handle, TENSOR_TAG);
}

static cudnnStatus_t take_shape(struct dnn_tensor *tensor, cudnnDataType_t type, int rank,
                                const int *dimensions)
{
    if (rank < 2 || !dimensions)
        return dnn_refuse(CUDNN_STATUS_BAD_PARAM, "a tensor has at least 2 dimensions");
    if (rank > CUDNN_DIM_MAX)
        return dnn_refuse(CUDNN_STATUS_NOT_SUPPORTED, "a tensor has at most 8 dimensions");
    if (dnn_type_is_vector(type))
        return dnn_unsupported("A cuDNN tensor of a vector type, such as CUDNN_DATA_INT8x4,");
    *tensor = (struct dnn_tensor){.type = type, .rank = rank};
    memcpy(tensor->dimensions, dimensions, rank * sizeof *dimensions);
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t take_packed(struct dnn_tensor *tensor, cudnnTensorFormat_t format,
                                 cudnnDataType_t type, int rank, const int *dimensions)
{
    cudnnStatus_t status = take_shape(tensor, type, rank, dimensions);
    if (!status && ((unsigned)format > CUDNN_TENSOR_NHWC || !dnn_tensor_pack(tensor, format)))
        return dnn_refuse(CUDNN_STATUS_BAD_PARAM, "the format or a dimension is out of range");
    return status;
}

static cudnnStatus_t check(const struct dnn_tensor *tensor)
{
    cudnnStatus_t status = dnn_tensor_check(tensor);
    if (status == CUDNN_STATUS_BAD_PARAM)
        return dnn_refuse(status, "the type, a dimension or a stride is out of range");
    if (status && dnn_tensor_elements(tensor).start)
        return dnn_unsupported("A cuDNN tensor with a negative stride");
    return status ? dnn_refuse(status, "a tensor spans fewer than 2^31 elements") : status;
}

cudnnStatus_t bare_cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t handle, cudnnDataType_t type,
                                              int rank, const int dimensions[], const int strides[])
{
    struct dnn_tensor tensor = {0};
    cudnnStatus_t status =
        strides ? take_shape(&tensor, type, rank, dimensions) : CUDNN_STATUS_BAD_PARAM;
    if (status)
        return status;
    memcpy(tensor.strides, strides, rank * sizeof *strides);
    status = check(&tensor);
    return status ? status : dnn_tensor_store(handle, &tensor);
}

cudnnStatus_t bare_cudnnSetTensorNdDescriptorEx(cudnnTensorDescriptor_t handle,
                                                cudnnTensorFormat_t format, cudnnDataType_t type,
                                                int rank, const int dimensions[])
{
    struct dnn_tensor tensor = {0};
    cudnnStatus_t status = take_packed(&tensor, format, type, rank, dimensions);
    if (!status)
        status = check(&tensor);
    return status ? status : dnn_tensor_store(handle, &tensor);
}

cudnnStatus_t bare_cudnnSetTensor4dDescriptor(cudnnTensorDescriptor_t handle,
                                              cudnnTensorFormat_t format, cudnnDataType_t type,
                                              int n, int c, int h, int w)
{
    return bare_cudnnSetTensorNdDescriptorEx(handle, format, type, 4, (int[]){n, c, h, w});
}

cudnnStatus_t bare_cudnnSetTensor4dDescriptorEx(cudnnTensorDescriptor_t handle,
                                                cudnnDataType_t type, int n, int c, int h, int w,
                                                int n_stride, int c_stride, int h_stride,
                                                int w_stride)
{
    return bare_cudnnSetTensorNdDescriptor(handle, type, 4, (int[]){n, c, h, w},
                                           (int[]){n_stride, c_stride, h_stride, w_stride});
}

cudnnStatus_t bare_cudnnGetTensorNdDescriptor(cudnnTensorDescriptor_t handle, int wanted,
                                              cudnnDataType_t *type, int *rank, int dimensions[],
                                              int strides[])
{
    const struct dnn_tensor *tensor = dnn_tensor_of(handle);
    if (!tensor || !type || !rank || !dimensions || !strides)
        return CUDNN_STATUS_BAD_PARAM;
    *type = tensor->type;
    *rank = tensor->rank;
    for (int i = 0; i < wanted && i < tensor->rank; i++) {
        dimensions[i] = tensor->dimensions[i];
        strides[i] = tensor->strides[i];
    }
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t bare_cudnnGetTensor4dDescriptor(cudnnTensorDescriptor_t handle, cudnnDataType_t *type,
                                              int *n, int *c, int *h, int *w, int *n_stride,
                                              int *c_stride, int *h_stride, int *w_stride)
{
    const struct dnn_tensor *tensor = dnn_tensor_of(handle);
    int *dimensions[] = {n, c, h, w}, *strides[] = {n_stride, c_stride, h_stride, w_stride};
    if (!tensor || !type || !n || !c || !h || !w || !n_stride || !c_stride || !h_stride ||
        !w_stride)
        return CUDNN_STATUS_BAD_PARAM;
    *type = tensor->type;
    for (int i = 0; i < 4; i++) {
        *dimensions[i] = tensor->dimensions[i];
        *strides[i] = tensor->strides[i];
    }
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t bare_cudnnGetTensorSizeInBytes(cudnnTensorDescriptor_t handle, size_t *size)
{
    const struct dnn_tensor *tensor = dnn_tensor_of(handle);
    if (!tensor || !size)
        return CUDNN_STATUS_BAD_PARAM;
    *size = dnn_tensor_bytes(tensor).end;
    return CUDNN_STATUS_SUCCESS;
}
