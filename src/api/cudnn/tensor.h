/* What a tensor or filter descriptor holds, in the form in which it travels. */
#pragma once

#include <cudnn.h>
#include <limits.h>

#include "protocol/span.h"

/* It has no padding, and is 0 past its rank, so equal ones have equal bytes. */
struct dnn_tensor {
    int32_t type;
    int32_t rank; /* 0 until it is set */
    int32_t dimensions[CUDNN_DIM_MAX], strides[CUDNN_DIM_MAX];
};

/* 0 for a type that no such descriptor has here. */
static inline unsigned dnn_element_size(int32_t type)
{
    static const uint8_t sizes[] = {
        [CUDNN_DATA_FLOAT] = 4,   [CUDNN_DATA_DOUBLE] = 8, [CUDNN_DATA_HALF] = 2,
        [CUDNN_DATA_INT8] = 1,    [CUDNN_DATA_INT32] = 4,  [CUDNN_DATA_UINT8] = 1,
        [CUDNN_DATA_BFLOAT16] = 2};
    return (uint32_t)type < sizeof sizes ? sizes[type] : 0;
}

static inline bool dnn_type_is_vector(int32_t type)
{
    return type == CUDNN_DATA_INT8x4 || type == CUDNN_DATA_UINT8x4 || type == CUDNN_DATA_INT8x32;
}

/* For any values. */
static inline struct span dnn_tensor_elements(const struct dnn_tensor *tensor)
{
    struct span span = span_of(tensor->rank > 0);
    for (int i = 0; i < tensor->rank && i < CUDNN_DIM_MAX; i++)
        span = span_repeat(span, tensor->dimensions[i], tensor->strides[i]);
    return span;
}

static inline struct span dnn_tensor_bytes(const struct dnn_tensor *tensor)
{
    return span_in_bytes(
        span_with_size(dnn_tensor_elements(tensor), dnn_element_size(tensor->type)));
}

/* As cudnnSetTensorNdDescriptor, but it takes no vector types and no negative strides. */
static inline cudnnStatus_t dnn_tensor_check(const struct dnn_tensor *tensor)
{
    if (tensor->rank > CUDNN_DIM_MAX || dnn_type_is_vector(tensor->type))
        return CUDNN_STATUS_NOT_SUPPORTED;
    if (tensor->rank < 2 || !dnn_element_size(tensor->type))
        return CUDNN_STATUS_BAD_PARAM;
    for (int i = 0; i < tensor->rank; i++)
        if (tensor->dimensions[i] <= 0 || (!tensor->strides[i] && tensor->dimensions[i] > 1))
            return CUDNN_STATUS_BAD_PARAM;
    struct span span = dnn_tensor_elements(tensor);
    return span.start || span.end > INT_MAX ? CUDNN_STATUS_NOT_SUPPORTED : CUDNN_STATUS_SUCCESS;
}

/* Gives it the strides of a packed NCHW or NHWC. False if one does not fit. */
static inline bool dnn_tensor_pack(struct dnn_tensor *tensor, int32_t format)
{
    int64_t stride = 1;
    for (int place = tensor->rank - 1; place >= 0; place--) {
        int i = place;
        if (format == CUDNN_TENSOR_NHWC && place)
            i = place == tensor->rank - 1 ? 1 : place + 1;
        if (stride > INT_MAX || tensor->dimensions[i] <= 0)
            return false;
        tensor->strides[i] = (int32_t)stride;
        stride *= tensor->dimensions[i];
    }
    return true;
}
