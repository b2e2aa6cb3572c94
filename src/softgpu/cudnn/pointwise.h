/* The functions of one element of each operand. */
#pragma once

#include "softgpu/cudnn/api.h"

struct pointwise {
    cudnnPointwiseMode_t mode;
    double lower_clip, upper_clip, lower_slope; /* ReLU's */
    double coefficient;                         /* ELU's alpha, or the beta of softplus and swish */
    bool drops_nan;                             /* in ReLU, MIN and MAX */
};

/* With the settings that a descriptor starts with. */
struct pointwise pointwise_of(cudnnPointwiseMode_t mode);

/* How many operands it takes, or 0 if the device lacks it. */
int pointwise_arity(cudnnPointwiseMode_t mode);

/* A gradient takes the activation's input, and then its output's gradient. */
double pointwise_apply(const struct pointwise *pointwise, double a, double b);

/* The derivative of an activation, which made y of x. */
double pointwise_slope(const struct pointwise *activation, double x, double y);
