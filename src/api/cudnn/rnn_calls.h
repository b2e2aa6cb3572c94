/* The calls that carry a recurrent network's descriptors to the worker. */
#pragma once

#include "api/cudnn/rnn.h"

/* The input and the output share their lengths. The states' descriptors follow from these. */
struct rnn_problem {
    struct rnn rnn;
    struct rnn_sequences x, y;
};

struct rnn_sizes {
    uint64_t workspace, reserve;
};

/* clang-format off */
#define RNN_EXAMPLE {.cell = CUDNN_LSTM, .input_size = 2, .hidden_size = 2, .projected_size = 2, \
                     .layers = 1, .flags = CUDNN_RNN_PADDED_IO_ENABLED}
#define RNN_EXAMPLE_SEQUENCES {.steps = 2, .batch = 1, .vector_size = 2}
#define RNN_EXAMPLE_PROBLEM \
    &(struct rnn_problem){RNN_EXAMPLE, RNN_EXAMPLE_SEQUENCES, RNN_EXAMPLE_SEQUENCES}
/* clang-format on */

static inline struct span rnn_hidden_span(const struct rnn_problem *problem)
{
    return rnn_states_span(&problem->rnn, problem->x.batch, problem->rnn.projected_size);
}

static inline struct span rnn_cell_span(const struct rnn_problem *problem)
{
    return rnn_states_span(&problem->rnn, problem->x.batch, problem->rnn.hidden_size);
}

cudnnStatus_t rnn_measure_weights(cudnnHandle_t handle, const struct rnn *rnn, size_t *size);

/* Finds a matrix, and then its bias. */
cudnnStatus_t rnn_find_weights(cudnnHandle_t handle, const struct rnn *rnn, int pass, int id,
                               struct rnn_weights *found);

/*
 * For a batch whose first sequence has every step, and whose others have one length. The sizes grow
 * with the sum of the lengths, so one answer serves many batches.
 */
cudnnStatus_t rnn_measure(cudnnHandle_t handle, const struct rnn *rnn, float dropout,
                          int is_training, const struct rnn_sequences *x, int other_length,
                          struct rnn_sizes *sizes);

cudnnStatus_t rnn_forward(cudnnHandle_t handle, const struct rnn_problem *problem, int batch,
                          const int *lengths, float dropout, void *states, size_t states_size,
                          size_t weights_size, void *weights, size_t workspace_size,
                          void *workspace, size_t reserve_size, void *reserve, int was_accepted,
                          int is_training, const void *x, void *y, const void *hx, void *hy,
                          const void *cx, void *cy);
cudnnStatus_t rnn_backward_data(cudnnHandle_t handle, const struct rnn_problem *problem, int batch,
                                const int *lengths, float dropout, void *states, size_t states_size,
                                size_t weights_size, void *weights, size_t workspace_size,
                                void *workspace, size_t reserve_size, void *reserve,
                                int was_accepted, const void *y, const void *dy, void *dx,
                                const void *hx, const void *dhy, void *dhx, const void *cx,
                                const void *dcy, void *dcx);
cudnnStatus_t rnn_backward_weights(cudnnHandle_t handle, const struct rnn_problem *problem,
                                   int batch, const int *lengths, float dropout, void *states,
                                   size_t states_size, size_t weights_size, void *weights,
                                   size_t workspace_size, void *workspace, size_t reserve_size,
                                   void *reserve, int was_accepted, int replaces, const void *x,
                                   const void *hx, const void *y);
