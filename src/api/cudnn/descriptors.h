/*
 * What the older calls' descriptors hold, besides a tensor's. None has padding, and each is 0 past
 * its rank, so equal ones have equal bytes.
 */
#pragma once

#include "api/cudnn/tensor.h"

enum dnn_kind {
    DNN_FILTER,
    DNN_CONVOLUTION,
    DNN_POOLING,
    DNN_ACTIVATION,
    DNN_LRN,
    DNN_OPERATION,
    DNN_REDUCTION,
    DNN_TRANSFORMER,
    DNN_KINDS,
};

enum {
    DNN_MOST_SPATIAL = CUDNN_DIM_MAX - 2
};

struct dnn_filter {
    int32_t type, format, rank, dimensions[CUDNN_DIM_MAX];
};

struct dnn_convolution {
    int32_t mode, type, math, groups, rank;
    int32_t pads[DNN_MOST_SPATIAL], strides[DNN_MOST_SPATIAL], dilations[DNN_MOST_SPATIAL];
};

struct dnn_pooling {
    int32_t mode, nans, rank;
    int32_t window[DNN_MOST_SPATIAL], pads[DNN_MOST_SPATIAL], strides[DNN_MOST_SPATIAL];
};

struct dnn_activation {
    double coefficient, swish_beta;
    int32_t mode, nans;
};

struct dnn_lrn {
    double alpha, beta, k;
    uint64_t width;
};

struct dnn_operation {
    int32_t operation, type, nans;
};

struct dnn_reduction {
    int32_t operation, type, nans, indices, index_type;
};

struct dnn_transformer {
    int32_t type, rank, dimensions[4];
};

/* For any values, as the next two are. */
static inline struct span dnn_filter_bytes(const struct dnn_filter *filter)
{
    struct span span = span_of(filter->rank > 0);
    for (int i = 0; i < filter->rank && i < CUDNN_DIM_MAX; i++)
        span = span_repeat(span, filter->dimensions[i], span.end);
    return span_in_bytes(span_with_size(span, dnn_element_size(filter->type)));
}

/* Two coordinates for each point of each image. */
static inline struct span dnn_grid_bytes(const struct dnn_transformer *transformer)
{
    const int32_t *of = transformer->dimensions;
    return span_of((wide)of[0] * of[2] * of[3] * 2 * dnn_element_size(transformer->type));
}

static inline struct span dnn_theta_bytes(const struct dnn_transformer *transformer)
{
    return span_of((wide)transformer->dimensions[0] * 2 * 3 * dnn_element_size(transformer->type));
}
