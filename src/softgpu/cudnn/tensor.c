#include "softgpu/cudnn/tensor.h"

#include <limits.h>
#include <string.h>

const struct element *dnn_element(cudnnDataType_t type)
{
    switch (type) {
    case CUDNN_DATA_FLOAT:
        return element_find(CUDA_R_32F);
    case CUDNN_DATA_DOUBLE:
        return element_find(CUDA_R_64F);
    case CUDNN_DATA_HALF:
        return element_find(CUDA_R_16F);
    case CUDNN_DATA_BFLOAT16:
        return element_find(CUDA_R_16BF);
    case CUDNN_DATA_INT32:
        return element_find(CUDA_R_32I);
    default:
        return NULL;
    }
}

double dnn_value(cudnnDataType_t type, const void *from)
{
    const struct element *element = dnn_element(type);
    double aligned = 0;
    if (!element)
        return 0;
    memcpy(&aligned, from, element->size);
    return element->load(&aligned);
}

static uint64_t saturating_product(uint64_t a, uint64_t b)
{
    uint64_t product;
    return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

void tensor_pack(struct tensor *tensor, cudnnTensorFormat_t format)
{
    bool channels_last = format == CUDNN_TENSOR_NHWC && tensor->rank > 1;
    uint64_t stride = channels_last ? (uint64_t)tensor->sizes[1] : 1;
    for (int i = tensor->rank; i--;) {
        bool is_placed = channels_last && i == 1;
        tensor->strides[i] = is_placed ? 1 : (int64_t)min_u64(stride, INT64_MAX);
        if (!is_placed)
            stride = saturating_product(stride, (uint64_t)tensor->sizes[i]);
    }
}

struct tensor tensor_run(cudnnDataType_t type, int64_t count)
{
    return (struct tensor){type, 1, {count}, {1}};
}

uint64_t tensor_count(const struct tensor *tensor, int first_dimension)
{
    uint64_t count = 1;
    for (int i = first_dimension; i < tensor->rank; i++)
        count = saturating_product(count, (uint64_t)tensor->sizes[i]);
    return count;
}

uint64_t tensor_extent(const struct tensor *tensor)
{
    uint64_t extent = 1;
    for (int i = 0; i < tensor->rank; i++) {
        uint64_t reach =
            saturating_product((uint64_t)tensor->sizes[i] - 1, (uint64_t)tensor->strides[i]);
        if (__builtin_add_overflow(extent, reach, &extent))
            return UINT64_MAX;
    }
    return extent;
}

uint64_t tensor_rows(const struct tensor *tensor)
{
    return tensor_count(tensor, 0) / (uint64_t)tensor->sizes[tensor->rank - 1];
}

uint64_t tensor_row_offset(const struct tensor *tensor, uint64_t row)
{
    uint64_t offset = 0;
    for (int i = tensor->rank - 1; i--;) {
        offset += row % (uint64_t)tensor->sizes[i] * (uint64_t)tensor->strides[i];
        row /= (uint64_t)tensor->sizes[i];
    }
    return offset;
}

bool tensor_sizes_match(const struct tensor *a, const struct tensor *b)
{
    return a->rank && a->rank == b->rank &&
           memcmp(a->sizes, b->sizes, (size_t)a->rank * sizeof *a->sizes) == 0;
}

bool tensor_broadcast(struct tensor *tensor, const struct tensor *like)
{
    for (int i = 0; i < tensor->rank && i < like->rank; i++) {
        if (tensor->sizes[i] == 1) {
            tensor->sizes[i] = like->sizes[i];
            tensor->strides[i] = 0;
        }
    }
    return tensor_sizes_match(tensor, like);
}

bool tensors_match(const struct tensor *a, const struct tensor *b)
{
    return tensor_sizes_match(a, b) && a->type == b->type;
}

PLAIN_DESCRIPTOR(Tensor)
PLAIN_DESCRIPTOR(Filter)

/* With no strides, the format gives them. */
static cudnnStatus_t describe(struct tensor *to, cudnnDataType_t type, cudnnTensorFormat_t format,
                              int rank, const int *sizes, const int *strides)
{
    if (!sizes || rank < 1 || type > CUDNN_DATA_COMPLEX_FP64 || format > CUDNN_TENSOR_NCHW_VECT_C)
        return CUDNN_STATUS_BAD_PARAM;
    if (rank > CUDNN_DIM_MAX)
        return CUDNN_STATUS_NOT_SUPPORTED;
    if (format == CUDNN_TENSOR_NCHW_VECT_C)
        return dnn_refuse("vectorised tensors");
    struct tensor tensor = {.type = type, .rank = rank};
    for (int i = 0; i < rank; i++) {
        if (sizes[i] < 1 || (strides && strides[i] < (sizes[i] > 1)))
            return CUDNN_STATUS_BAD_PARAM;
        tensor.sizes[i] = sizes[i];
        tensor.strides[i] = strides ? strides[i] : 0;
    }
    if (!strides)
        tensor_pack(&tensor, format);
    if (tensor_extent(&tensor) > INT_MAX)
        return CUDNN_STATUS_NOT_SUPPORTED;
    *to = tensor;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t descriptor, cudnnDataType_t type,
                                         int rank, const int sizes[], const int strides[])
{
    if (!descriptor || !strides)
        return CUDNN_STATUS_BAD_PARAM;
    return describe(&descriptor->tensor, type, CUDNN_TENSOR_NCHW, rank, sizes, strides);
}

cudnnStatus_t cudnnSetTensorNdDescriptorEx(cudnnTensorDescriptor_t descriptor,
                                           cudnnTensorFormat_t format, cudnnDataType_t type,
                                           int rank, const int sizes[])
{
    if (!descriptor)
        return CUDNN_STATUS_BAD_PARAM;
    return describe(&descriptor->tensor, type, format, rank, sizes, NULL);
}

cudnnStatus_t cudnnSetFilterNdDescriptor(cudnnFilterDescriptor_t descriptor, cudnnDataType_t type,
                                         cudnnTensorFormat_t format, int rank, const int sizes[])
{
    if (!descriptor)
        return CUDNN_STATUS_BAD_PARAM;
    return describe(&descriptor->tensor, type, format, rank, sizes, NULL);
}

cudnnStatus_t cudnnGetTensorNdDescriptor(cudnnTensorDescriptor_t descriptor, int room,
                                         cudnnDataType_t *type, int *rank, int sizes[],
                                         int strides[])
{
    if (!descriptor || !type || !rank || !sizes || !strides)
        return CUDNN_STATUS_BAD_PARAM;
    *type = descriptor->tensor.type;
    *rank = descriptor->tensor.rank;
    for (int i = 0; i < *rank && i < room; i++) {
        sizes[i] = (int)descriptor->tensor.sizes[i];
        strides[i] = (int)descriptor->tensor.strides[i];
    }
    return CUDNN_STATUS_SUCCESS;
}
