/* The parameters and operands that the older calls for pooling, activation and LRN have alike. */
#pragma once

#include "softgpu/cudnn/work.h"

enum {
    LAYER_X,
    LAYER_Y,
    LAYER_DX,
    LAYER_DY
};

/* clang-format off */
#define LAYER_FORWARD_PARAMETERS \
    const void *alpha, cudnnTensorDescriptor_t x_shape, const void *x, const void *beta, \
    cudnnTensorDescriptor_t y_shape, void *y
#define LAYER_FORWARD(function) \
    {.compute = (function), .operands = { \
        [LAYER_X] = work_input(TENSOR_OF(x_shape), x), \
        [LAYER_Y] = work_scaled(TENSOR_OF(y_shape), y, alpha, beta)}}

#define LAYER_BACKWARD_PARAMETERS \
    const void *alpha, cudnnTensorDescriptor_t y_shape, const void *y, \
    cudnnTensorDescriptor_t dy_shape, const void *dy, cudnnTensorDescriptor_t x_shape, \
    const void *x, const void *beta, cudnnTensorDescriptor_t dx_shape, void *dx
#define LAYER_BACKWARD(function) \
    {.compute = (function), .operands = { \
        [LAYER_X] = work_input(TENSOR_OF(x_shape), x), \
        [LAYER_Y] = work_input(TENSOR_OF(y_shape), y), \
        [LAYER_DX] = work_scaled(TENSOR_OF(dx_shape), dx, alpha, beta), \
        [LAYER_DY] = work_input(TENSOR_OF(dy_shape), dy)}}
/* clang-format on */

/* Whether each operand that it has is of the shape and format of y. */
static inline bool layer_keeps_shape(const struct work *work)
{
    for (const struct work_operand *each = work->operands; each <= work->operands + LAYER_DY;
         each++)
        if ((each->is_read || each->is_written) &&
            !tensors_match(&each->tensor, &work->operands[LAYER_Y].tensor))
            return false;
    return true;
}
