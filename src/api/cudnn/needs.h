/* What each of the older routines cannot do without, and the values that it knows. */
#pragma once

#include "api/cudnn/work.h"

struct dnn_needs {
    uint32_t operands, kinds; /* a bit for each */
    uint8_t scalars, last_mode, last_variant;
};

#define DNN_BIT(name) (1U << DNN_##name)
#define DNN_FORWARD (DNN_BIT(X) | DNN_BIT(Y))
#define DNN_GRADIENTS (DNN_BIT(DX) | DNN_BIT(DY))
#define DNN_NORM_INPUTS (DNN_FORWARD | DNN_BIT(SCALE) | DNN_BIT(BIAS))
#define DNN_NORM_GRADIENTS \
    (DNN_BIT(X) | DNN_GRADIENTS | DNN_BIT(SCALE) | DNN_BIT(DSCALE) | DNN_BIT(DBIAS))
#define DNN_NORM_MODE CUDNN_BATCHNORM_SPATIAL_PERSISTENT
#define DNN_NORM_OPS CUDNN_BATCHNORM_OPS_BN_ADD_ACTIVATION
#define DNN_CONVOLVING(more_operands, more_kinds, algorithms)            \
    {                                                                    \
        DNN_FORWARD | DNN_BIT(W) | (more_operands),                      \
            DNN_BIT(FILTER) | DNN_BIT(CONVOLUTION) | (more_kinds), 2, 0, \
            CUDNN_CONVOLUTION_##algorithms##_ALGO_COUNT - 1              \
    }

static const struct dnn_needs dnn_needs[DNN_ROUTINES] = {
    [DNN_ADD] = {DNN_FORWARD, .scalars = 2},
    [DNN_TRANSFORM] = {DNN_FORWARD, .scalars = 2},
    [DNN_SET] = {DNN_BIT(Y), .scalars = 1},
    [DNN_MULTIPLY] = {DNN_BIT(Y), .scalars = 1},
    [DNN_OPERATE] = {DNN_FORWARD | DNN_BIT(Z), DNN_BIT(OPERATION), .scalars = 3},
    [DNN_REDUCE] = {DNN_FORWARD, DNN_BIT(REDUCTION), .scalars = 2},
    [DNN_SOFTMAX] = {DNN_FORWARD, 0, 2, CUDNN_SOFTMAX_MODE_CHANNEL, CUDNN_SOFTMAX_LOG},
    [DNN_SOFTMAX_BACKWARD] = {DNN_BIT(Y) | DNN_GRADIENTS, 0, 2, CUDNN_SOFTMAX_MODE_CHANNEL,
                              CUDNN_SOFTMAX_LOG},
    [DNN_POOL] = {DNN_FORWARD, DNN_BIT(POOLING), .scalars = 2},
    [DNN_POOL_BACKWARD] = {DNN_GRADIENTS, DNN_BIT(POOLING), .scalars = 2},
    [DNN_ACTIVATE] = {DNN_FORWARD, DNN_BIT(ACTIVATION), .scalars = 2},
    [DNN_ACTIVATE_BACKWARD] = {DNN_FORWARD | DNN_GRADIENTS, DNN_BIT(ACTIVATION), .scalars = 2},
    [DNN_LRN_FORWARD] = {DNN_FORWARD, DNN_BIT(LRN), .scalars = 2},
    [DNN_LRN_BACKWARD] = {DNN_FORWARD | DNN_GRADIENTS, DNN_BIT(LRN), .scalars = 2},
    [DNN_NORM_INFERENCE] = {DNN_NORM_INPUTS | DNN_BIT(MEAN) | DNN_BIT(VARIANCE), 0, 2,
                            DNN_NORM_MODE, 0},
    [DNN_NORM_TRAINING] = {DNN_NORM_INPUTS, 0, 2, DNN_NORM_MODE, 0},
    [DNN_NORM_TRAINING_EX] = {DNN_NORM_INPUTS, 0, 2, DNN_NORM_MODE, DNN_NORM_OPS},
    [DNN_NORM_BACKWARD] = {DNN_NORM_GRADIENTS, 0, 4, DNN_NORM_MODE, 0},
    [DNN_NORM_BACKWARD_EX] = {DNN_NORM_GRADIENTS, 0, 4, DNN_NORM_MODE, DNN_NORM_OPS},
    [DNN_MAKE_GRID] = {DNN_BIT(THETA) | DNN_BIT(GRID), .kinds = DNN_BIT(TRANSFORMER)},
    [DNN_MAKE_GRID_BACKWARD] = {DNN_BIT(THETA) | DNN_BIT(DGRID), .kinds = DNN_BIT(TRANSFORMER)},
    [DNN_SAMPLE] = {DNN_FORWARD | DNN_BIT(GRID), DNN_BIT(TRANSFORMER), .scalars = 2},
    [DNN_SAMPLE_BACKWARD] = {DNN_BIT(X) | DNN_GRADIENTS | DNN_BIT(GRID) | DNN_BIT(DGRID),
                             DNN_BIT(TRANSFORMER), .scalars = 4},
    [DNN_CONVOLVE] = DNN_CONVOLVING(0, 0, FWD),
    [DNN_CONVOLVE_BACKWARD_DATA] = DNN_CONVOLVING(0, 0, BWD_DATA),
    [DNN_CONVOLVE_BACKWARD_FILTER] = DNN_CONVOLVING(0, 0, BWD_FILTER),
    [DNN_CONVOLVE_BACKWARD_BIAS] = {DNN_BIT(Y) | DNN_BIT(BIAS), .scalars = 2},
    [DNN_CONVOLVE_AND_ACTIVATE] =
        DNN_CONVOLVING(DNN_BIT(Z) | DNN_BIT(BIAS), DNN_BIT(ACTIVATION), FWD),
    [DNN_NORM_RESERVE] = {DNN_BIT(X), 0, 0, DNN_NORM_MODE, DNN_NORM_OPS},
    [DNN_REDUCE_INDICES] = {DNN_FORWARD, .kinds = DNN_BIT(REDUCTION)},
};

/* Whether it has what says how large the operand is. */
static inline bool dnn_describes(const struct dnn_work *work, int operand)
{
    if (operand < DNN_W)
        return work->tensors[operand < DNN_TENSORS ? operand : DNN_BIAS].rank;
    return operand >= DNN_WORKSPACE ||
           work->kinds & (operand == DNN_W ? DNN_BIT(FILTER) : DNN_BIT(TRANSFORMER));
}
