/* Which products the device takes. It refuses what it cannot do, and most of what an H100 does. */
#pragma once

#include "softgpu/cublaslt/api.h"

cublasStatus_t matmul_check_handle(cublasLtHandle_t handle);
bool matmul_has_types(const struct lt_types *types);

/* Of every pointer and step. Bytes are worked on in vectors. */
unsigned matmul_alignment(const struct lt_types *types, enum lt_operand operand);

/* Reads the descriptors, and checks all that does not rest on the operands' addresses. */
cublasStatus_t matmul_describe(struct lt_product *product, cublasLtHandle_t handle,
                               cublasLtMatmulDesc_t operation, cublasLtMatrixLayout_t a,
                               cublasLtMatrixLayout_t b, cublasLtMatrixLayout_t c,
                               cublasLtMatrixLayout_t d);

/* There is one algorithm, with no choices in it. */
struct lt_algorithm matmul_algorithm(const struct lt_types *types);
cublasStatus_t matmul_check_algorithm(const struct lt_product *product,
                                      const cublasLtMatmulAlgo_t *given);
