/* The calls that carry dropout to the worker. Its descriptor travels as a rate and the states. */
#pragma once

#include "api/cudnn/tensor.h"

/* In bytes, whether the library follows the strides or takes the tensor to be packed. */
static inline struct span dnn_tensor_reach(const struct dnn_tensor *tensor)
{
    struct span packed = span_of(tensor->rank > 0 ? dnn_element_size(tensor->type) : 0);
    for (int i = 0; i < tensor->rank && i < CUDNN_DIM_MAX; i++)
        packed = span_repeat(packed, tensor->dimensions[i], packed.end);
    struct span strided = dnn_tensor_bytes(tensor);
    strided.end = strided.end > packed.end ? strided.end : packed.end;
    return strided;
}

struct dropout_tensors {
    struct dnn_tensor input, output;
};

/* clang-format off */
#define DROPOUT_EXAMPLE_TENSOR {.rank = 3, .dimensions = {4, 1, 2}, .strides = {2, 2, 1}}
#define DROPOUT_EXAMPLE_TENSORS &(struct dropout_tensors){DROPOUT_EXAMPLE_TENSOR, DROPOUT_EXAMPLE_TENSOR}
/* clang-format on */

cudnnStatus_t dropout_seed(cudnnHandle_t handle, void *states, size_t states_size,
                           unsigned long long seed);
cudnnStatus_t dropout_measure(const struct dnn_tensor *tensor, size_t *reserve_size);
cudnnStatus_t dropout_mask(cudnnHandle_t handle, int is_forward, float rate, void *states,
                           size_t states_size, const struct dropout_tensors *tensors,
                           const void *input, void *output, void *reserve, size_t reserve_size,
                           int was_accepted);
