/*
 * Choosing a convolution's algorithm, in any direction. The results are an array of that
 * direction's cudnnConvolution...AlgoPerf_t, which all have the same members.
 */
#pragma once

#include "guest/cudnn/request.h"

cudnnStatus_t dnn_algorithms_count(cudnnHandle_t handle, int *count,
                                   const struct dnn_request *request);

/* By the library's heuristics. */
cudnnStatus_t dnn_algorithms_rank(cudnnHandle_t handle, int wanted, int *count, void *results,
                                  const struct dnn_request *request);

/* By running each. It waits for the handle's stream. */
cudnnStatus_t dnn_algorithms_time(cudnnHandle_t handle, int wanted, int *count, void *results,
                                  const struct dnn_request *request);

/* The guest allocates the operands, so that they count against its quota. */
cudnnStatus_t dnn_algorithms_time_in_own_memory(cudnnHandle_t handle, int wanted, int *count,
                                                void *results, struct dnn_request *request);
