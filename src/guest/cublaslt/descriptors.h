/* Reads a program's descriptors into the form in which they travel. */
#pragma once

#include "api/cublaslt/calls.h"
#include "api/cublaslt/known.h"

/* With the program's own pointers still in it. C's layout may be NULL, and is then D's. */
cublasStatus_t product_gather(struct lt_product *product, cublasLtMatmulDesc_t operation,
                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d);

/* Names it to the user, if there is one, and returns its status. */
cublasStatus_t refuse_unknown(struct lt_unknown unknown);

/* The status for the program. It names an attribute that the host's library lacks. */
cublasStatus_t from_host(cublasStatus_t status);
