/*
 * cuDNN's older calls all travel in one form: which routine it is, its descriptors and its scalars,
 * beside a pointer for each kind of operand. What a routine does not take is 0.
 */
#pragma once

#include "api/cudnn/descriptors.h"

enum dnn_routine {
    DNN_ADD,
    DNN_TRANSFORM,
    DNN_SET,
    DNN_MULTIPLY,
    DNN_OPERATE,
    DNN_REDUCE,
    DNN_SOFTMAX,
    DNN_SOFTMAX_BACKWARD,
    DNN_POOL,
    DNN_POOL_BACKWARD,
    DNN_ACTIVATE,
    DNN_ACTIVATE_BACKWARD,
    DNN_LRN_FORWARD,
    DNN_LRN_BACKWARD,
    DNN_NORM_INFERENCE,
    DNN_NORM_TRAINING,
    DNN_NORM_TRAINING_EX,
    DNN_NORM_BACKWARD,
    DNN_NORM_BACKWARD_EX,
    DNN_MAKE_GRID,
    DNN_MAKE_GRID_BACKWARD,
    DNN_SAMPLE,
    DNN_SAMPLE_BACKWARD,
    DNN_CONVOLVE,
    DNN_CONVOLVE_BACKWARD_DATA,
    DNN_CONVOLVE_BACKWARD_FILTER,
    DNN_CONVOLVE_BACKWARD_BIAS,
    DNN_CONVOLVE_AND_ACTIVATE,
    /* These two are only measured. */
    DNN_NORM_RESERVE,
    DNN_REDUCE_INDICES,
    DNN_ROUTINES,
};

/* In a convolution, X, W and Y stand for their gradients too. */
enum dnn_operand {
    DNN_X,
    DNN_Y,
    DNN_Z,
    DNN_DX,
    DNN_DY,
    DNN_BIAS,
    DNN_TENSORS,
    /* These have the shape of the bias. */
    DNN_SCALE = DNN_TENSORS,
    DNN_DSCALE,
    DNN_DBIAS,
    DNN_MEAN,
    DNN_VARIANCE,
    DNN_SAVED_MEAN,
    DNN_SAVED_VARIANCE,
    /* These have no tensor descriptor. */
    DNN_W,
    DNN_THETA,
    DNN_GRID,
    DNN_DGRID,
    DNN_WORKSPACE,
    DNN_RESERVE, /* or a reduction's indices */
    DNN_OPERANDS,
};

enum {
    DNN_SCALARS = 4,
    /* Twice what cuDNN has. */
    DNN_MOST_CHOICES = 20,
    /* A status, for a function that the host's library does not have. */
    DNN_HOST_LACKS = 1 << 16,
};

/* It has no padding. */
struct dnn_work {
    uint64_t scalars[DNN_SCALARS]; /* the bytes of each, whatever its type */
    uint64_t workspace_size, reserve_size;
    double epsilon, average_factor;
    struct dnn_activation activation;
    struct dnn_lrn lrn;
    uint32_t routine, mode;
    uint32_t variant; /* an algorithm, or what follows a batch normalisation */
    uint32_t kinds;   /* a bit for each descriptor that is given */
    struct dnn_tensor tensors[DNN_TENSORS];
    struct dnn_filter filter;
    struct dnn_convolution convolution;
    struct dnn_pooling pooling;
    struct dnn_operation operation;
    struct dnn_reduction reduction;
    struct dnn_transformer transformer;
    uint32_t unused;
};

/* One of a convolution's algorithms. */
struct dnn_choice {
    uint64_t memory;
    int32_t algorithm, status, determinism, math;
    double time;
};

struct dnn_choices {
    uint64_t count;
    struct dnn_choice best_first[DNN_MOST_CHOICES];
};

static inline struct span dnn_operand_bytes(const struct dnn_work *work, int operand)
{
    switch (operand) {
    case DNN_W:
        return dnn_filter_bytes(&work->filter);
    case DNN_THETA:
        return dnn_theta_bytes(&work->transformer);
    case DNN_GRID:
    case DNN_DGRID:
        return dnn_grid_bytes(&work->transformer);
    case DNN_WORKSPACE:
        return span_of(work->workspace_size);
    case DNN_RESERVE:
        return span_of(work->reserve_size);
    default:
        return dnn_tensor_bytes(&work->tensors[operand < DNN_TENSORS ? operand : DNN_BIAS]);
    }
}

/* Unless the host has accepted the same before, it waits for the status. */
cudnnStatus_t dnn_compute(cudnnHandle_t handle, const struct dnn_work *work, void *x, void *y,
                          void *z, void *dx, void *dy, void *bias, void *scale, void *dscale,
                          void *dbias, void *mean, void *variance, void *saved_mean,
                          void *saved_variance, void *w, void *theta, void *grid, void *dgrid,
                          void *workspace, void *reserve, int was_accepted);

/* The size of the routine's workspace. */
cudnnStatus_t dnn_measure(cudnnHandle_t handle, const struct dnn_work *work, size_t *size);

/* For each of a convolution's three directions. */
cudnnStatus_t dnn_count_algorithms(cudnnHandle_t handle, unsigned routine, int *count);
cudnnStatus_t dnn_rank_algorithms(cudnnHandle_t handle, const struct dnn_work *work, int wanted,
                                  struct dnn_choices *choices);
cudnnStatus_t dnn_time_algorithms(cudnnHandle_t handle, const struct dnn_work *work, void *x,
                                  void *w, void *y, void *workspace, int wanted,
                                  struct dnn_choices *choices);

/* clang-format off */
/* A convolution that the device takes, for the fuzzer to start from. */
#define DNN_EXAMPLE_IMAGE {CUDNN_DATA_FLOAT, 4, {1, 1, 2, 2}, {4, 4, 2, 1}}
#define DNN_EXAMPLE_WORK &(struct dnn_work){ \
    .routine = DNN_CONVOLVE, .kinds = 1 << DNN_FILTER | 1 << DNN_CONVOLUTION, \
    .tensors = {DNN_EXAMPLE_IMAGE, DNN_EXAMPLE_IMAGE}, \
    .filter = {.rank = 4, .dimensions = {1, 1, 1, 1}}, \
    .convolution = {.groups = 1, .rank = 2, .strides = {1, 1}, .dilations = {1, 1}}}
/* clang-format on */
