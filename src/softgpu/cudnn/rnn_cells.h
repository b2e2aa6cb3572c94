/* One step of one sequence through a cell of any kind, and back. */
#pragma once

#include "softgpu/cudnn/rnn_layout.h"

/* Notes for one token. Its gates hold what the input adds to them, and are then activated. */
void rnn_cell_forward(const struct rnn *rnn, const struct rnn_notes *token);

/*
 * Takes the gradients of its unprojected output and of its cell state, and notes those of its sums.
 * They are replaced with what reaches the earlier states other than through those sums.
 */
void rnn_cell_backward(const struct rnn *rnn, const struct rnn_notes *token, double *d_output,
                       double *d_c);
