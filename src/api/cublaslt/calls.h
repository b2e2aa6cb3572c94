/*
 * The calls that carry cuBLASLt's descriptors to the worker. Every pointer in a descriptor is a
 * parameter here, and so is the second plane of a planar matrix, which may lie far from the first.
 */
#pragma once

#include "api/cublaslt/descriptors.h"

enum {
    /* Plus an attribute's place: a status for one that the host's library does not have. */
    LT_HOST_LACKS = 1 << 16
};

/* Unless the host has accepted the same before, these two wait for its status. */
cublasStatus_t lt_multiply(cublasLtHandle_t handle, const struct lt_product *product,
                           const struct lt_algorithm *algorithm,
                           const struct lt_scalars *host_scalars, const void *alpha,
                           const void *beta, const void *a, const void *b, const void *c, void *d,
                           const void *a_imaginary, const void *b_imaginary,
                           const void *c_imaginary, void *d_imaginary, void *bias, void *aux,
                           const void *a_scale, const void *b_scale, const void *c_scale,
                           const void *d_scale, const void *aux_scale, void *d_out_scale,
                           void *d_amax, void *aux_amax, void *mantissa_bits, void *workspace,
                           size_t workspace_size, int was_accepted, cudaStream_t stream);
cublasStatus_t lt_transform(cublasLtHandle_t handle, const struct lt_transform *transform,
                            const struct lt_scalars *host_scalars, const void *alpha,
                            const void *beta, const void *a, const void *b, void *c,
                            const void *a_imaginary, const void *b_imaginary, void *c_imaginary,
                            int was_accepted, cudaStream_t stream);

cublasStatus_t lt_suggest(cublasLtHandle_t handle, const struct lt_product *product,
                          const struct lt_preference *preference, const struct lt_algorithm *only,
                          int wanted, struct lt_suggestion *suggestions, int *count);
cublasStatus_t lt_check(cublasLtHandle_t handle, const struct lt_product *product,
                        const struct lt_algorithm *algorithm, struct lt_needs *needs);
cublasStatus_t lt_list_algorithms(cublasLtHandle_t handle, const struct lt_types *types, int wanted,
                                  int *ids, int *count);
cublasStatus_t lt_start_algorithm(cublasLtHandle_t handle, const struct lt_types *types, int id,
                                  struct lt_algorithm *algorithm);
cublasStatus_t lt_capability(const struct lt_algorithm *algorithm, int attribute, void *value,
                             size_t size, size_t *written);
cublasStatus_t lt_size_cache(size_t capacity);
