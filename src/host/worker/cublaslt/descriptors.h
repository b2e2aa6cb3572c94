/*
 * Makes the host library's descriptors from a guest's, for the length of one call. Whatever these
 * return, the caller destroys what they have made.
 */
#pragma once

#include "api/cublaslt/attributes.h"

struct host_descriptors {
    cublasLtMatmulDesc_t operation;
    cublasLtEmulationDesc_t emulation;
    cublasLtMatrixLayout_t layouts[LT_OPERANDS];
    cublasLtMatmulPreference_t preference;
    cublasLtMatrixTransformDesc_t transformation;
};

/* They refuse values that are not known. The pointers in a product go to the library as they are.
 */
cublasStatus_t descriptors_of_product(struct host_descriptors *made,
                                      const struct lt_product *product);
cublasStatus_t descriptors_of_transform(struct host_descriptors *made,
                                        const struct lt_transform *transform);
cublasStatus_t descriptors_of_preference(struct host_descriptors *made,
                                         const struct lt_preference *preference);

void descriptors_destroy(const struct host_descriptors *made);

/* The status that tells the guest which attribute the host's library does not have. */
cublasStatus_t host_lacks(const struct lt_attribute *attribute);
