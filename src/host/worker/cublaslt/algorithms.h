/*
 * The library's algorithms are opaque, and it trusts their bytes, so they never leave the worker.
 * A guest gets their documented attributes. Some hold more than those, so the worker keeps each
 * that it has described, and starts from that when it comes back. Safe from any thread.
 */
#pragma once

#include "api/cublaslt/descriptors.h"

struct lt_algorithm algorithm_describe(const cublasLtMatmulAlgo_t *real,
                                       const struct lt_types *types);

/* As cublasLtMatmulAlgoInit, for any values. */
cublasStatus_t algorithm_start(cublasLtHandle_t handle, const struct lt_types *types, int id,
                               cublasLtMatmulAlgo_t *real);

/* The one that it was made from, if this worker has it. */
bool algorithm_recall(const struct lt_algorithm *algorithm, cublasLtMatmulAlgo_t *real);

/* Also for one that the program has configured, or has stored in an earlier run. */
cublasStatus_t algorithm_build(cublasLtHandle_t handle, const struct lt_algorithm *algorithm,
                               cublasLtMatmulAlgo_t *real);
