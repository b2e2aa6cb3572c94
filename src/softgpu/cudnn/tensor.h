/* The shape, layout and format of a tensor or a filter, and the descriptors that hold one. */
#pragma once

#include "softgpu/cudnn/api.h"

#include "softgpu/cublas/element.h"

struct tensor {
    cudnnDataType_t type;
    int rank; /* 0 in a descriptor that was never set */
    int64_t sizes[CUDNN_DIM_MAX];
    int64_t strides[CUDNN_DIM_MAX]; /* in elements, and never negative */
};

struct cudnnTensorStruct {
    struct tensor tensor;
};

struct cudnnFilterStruct {
    struct tensor tensor;
};

/* What a descriptor of either kind holds. One that is NULL gives a rank of 0. */
#define TENSOR_OF(descriptor) ((descriptor) ? (descriptor)->tensor : (struct tensor){0})

/* NULL for a format that the device lacks. */
const struct element *dnn_element(cudnnDataType_t type);

/* A number in the caller's memory, which need not be aligned. 0 for such a format. */
double dnn_value(cudnnDataType_t type, const void *from);

/* Sets the strides so that there are no gaps. */
void tensor_pack(struct tensor *tensor, cudnnTensorFormat_t format);

/* One dimension, with no gaps. */
struct tensor tensor_run(cudnnDataType_t type, int64_t count);

/* The product of the sizes from this dimension on. Both give UINT64_MAX on overflow. */
uint64_t tensor_count(const struct tensor *tensor, int first_dimension);

/* The elements from its first to its last. */
uint64_t tensor_extent(const struct tensor *tensor);

/* A row runs along the last dimension. */
uint64_t tensor_rows(const struct tensor *tensor);
uint64_t tensor_row_offset(const struct tensor *tensor, uint64_t row);

/* False if either was never set. The second compares their formats too. */
bool tensor_sizes_match(const struct tensor *a, const struct tensor *b);
bool tensors_match(const struct tensor *a, const struct tensor *b);

/* Repeats each dimension of size 1 to match the other's, by a stride of 0. False if it cannot. */
bool tensor_broadcast(struct tensor *tensor, const struct tensor *like);
