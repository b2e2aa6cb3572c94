/*
 * Where a network keeps its weights, as NVIDIA's library lays them out, and what it notes in the
 * reserve space. A pass is one direction of one layer, and a token one step of one sequence.
 */
#pragma once

#include "softgpu/cudnn/api.h"

#include "api/cudnn/rnn.h"

/* The sizes of vectors. */
struct rnn_widths {
    int64_t input, hidden, projected;
    int64_t gates;  /* of all gates together */
    int64_t output; /* of all directions together */
};

/* In elements, or -1 for what the pass lacks. Each holds its gates one after another. */
struct rnn_offsets {
    int64_t input, recurrent, projection, input_bias, recurrent_bias;
};

/* Each has a row for each token, which is zero past the end of its sequence. */
struct rnn_notes {
    double *input; /* shared by a layer's passes */
    double *earlier_h, *earlier_c, *c, *unprojected;
    double *gates;                                 /* once activated */
    double *recurrent;                             /* what the earlier state added to them */
    double *d_input_sums, *d_recurrent_sums, *d_h; /* left by the backward call */
};

int rnn_passes(const struct rnn *rnn);
struct rnn_widths rnn_widths_of(const struct rnn *rnn, int pass);
struct rnn_offsets rnn_offsets_of(const struct rnn *rnn, int pass);
int64_t rnn_weight_count(const struct rnn *rnn);

/* The reserve space holds doubles, and starts with the key of its dropout. */
int64_t rnn_reserve_count(const struct rnn *rnn, int64_t tokens);
struct rnn_notes rnn_notes_of(const struct rnn *rnn, int64_t tokens, int pass, double *reserve);
