/*
 * The calls that carry a CTC loss to the worker. Labels and their lengths are on the device, or, in
 * cuDNN's older form, given from the host.
 */
#pragma once

#include "api/cudnn/dropout.h"

struct ctc_settings {
    int32_t type, normalization, unreachable, longest_label;
};

/* The dimensions are steps, batch and letters. The gradients' rank is 0 if none are wanted. */
struct ctc_problem {
    struct dnn_tensor probabilities, gradients;
    struct ctc_settings settings;
    int32_t algorithm;
};

/* clang-format off */
#define CTC_EXAMPLE_PROBLEM &(struct ctc_problem){DROPOUT_EXAMPLE_TENSOR, DROPOUT_EXAMPLE_TENSOR, \
    {.normalization = CUDNN_LOSS_NORMALIZATION_SOFTMAX, .longest_label = 2}, 0}
/* clang-format on */

static inline int ctc_steps(const struct ctc_problem *problem)
{
    return problem->probabilities.dimensions[0];
}

static inline int ctc_batch(const struct ctc_problem *problem)
{
    return problem->probabilities.dimensions[1];
}

struct ctc_lengths {
    int64_t total;
    int shortest, longest; /* of these and 0 */
};

static inline struct ctc_lengths ctc_lengths_of(const int *lengths, int batch)
{
    struct ctc_lengths found = {0};
    for (int i = 0; i < batch; i++) {
        found.total += lengths[i];
        found.shortest = lengths[i] < found.shortest ? lengths[i] : found.shortest;
        found.longest = lengths[i] > found.longest ? lengths[i] : found.longest;
    }
    return found;
}

cudnnStatus_t ctc_measure(cudnnHandle_t handle, const struct ctc_problem *problem, size_t *size);

/* Enough for any batch with no longer labels and inputs, so that one answer serves many. */
cudnnStatus_t ctc_measure_given(cudnnHandle_t handle, const struct ctc_problem *problem,
                                int longest_label, int longest_input, size_t *size);

cudnnStatus_t ctc_loss(cudnnHandle_t handle, const struct ctc_problem *problem,
                       const void *probabilities, void *costs, void *gradients, void *workspace,
                       size_t workspace_size, const int *device_labels,
                       const int *device_label_lengths, const int *device_input_lengths,
                       int was_accepted);
cudnnStatus_t ctc_loss_given(cudnnHandle_t handle, const struct ctc_problem *problem,
                             const void *probabilities, void *costs, void *gradients,
                             void *workspace, size_t workspace_size, int64_t label_count,
                             const int *labels, int batch, const int *label_lengths,
                             const int *input_lengths, int was_accepted);
