/* Convolution and its two gradients, as products of the filter and patches of the input. */
#pragma once

#include "softgpu/cudnn/sliding.h"

#include "softgpu/driver/core/context.h"

/* A convolution relates three tensors, and any one is computed from the other two. */
enum convolution_operand {
    CONVOLUTION_X,
    CONVOLUTION_W,
    CONVOLUTION_Y,
    CONVOLUTION_OPERANDS,
};

struct convolution {
    struct sliding sliding; /* whose window convolution_fit takes from the filter */
    cudnnConvolutionMode_t mode;

    /* Set by convolution_fit. Channels and filters are those of one group. */
    int64_t images, groups, channels, filters;
};

/* Checks that the tensors belong together, and notes their sizes. */
cudnnStatus_t convolution_fit(struct convolution *convolution, const struct tensor *x,
                              const struct tensor *w, const struct tensor *y);

/* For running work: adds alpha times the result to its values. False when out of memory. */
bool convolution_add(const struct convolution *convolution, struct context *context,
                     enum convolution_operand result, double alpha,
                     double *const values[CONVOLUTION_OPERANDS]);
