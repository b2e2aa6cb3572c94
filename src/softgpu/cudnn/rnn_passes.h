/* What a recurrent network computes, forward and backward. */
#pragma once

#include "softgpu/cudnn/work.h"

#include "api/cudnn/rnn.h"

/* Going backward, all but the weights and the reserve are gradients. */
enum {
    RNN_X,
    RNN_Y,
    RNN_HX,
    RNN_HY,
    RNN_CX,
    RNN_CY,
    RNN_WEIGHTS,
    RNN_RESERVE, /* only a temporary in inference */
    RNN_DROPOUT, /* absent if nothing is dropped */
    RNN_WORKSPACE,
};

struct rnn_work {
    struct work work;
    struct rnn rnn;
    float dropout;
    struct rnn_sequences x, y;
    int lengths[];
};

bool rnn_compute_forward(const struct work *work, struct context *context, double *const values[]);
bool rnn_compute_data(const struct work *work, struct context *context, double *const values[]);

/* Adds gradients to the weights. The reserve space has all that it needs, the input too. */
bool rnn_compute_weights(const struct work *work, struct context *context, double *const values[]);
