/* Runs a product that has been checked: cuBLAS's sums, and all that cuBLASLt then does to them. */
#pragma once

#include "softgpu/cublaslt/api.h"

struct matmul {
    struct lt_product product;
    const void *operands[LT_OPERANDS];
    struct scalar alpha, beta; /* a vector's first, if it is one */
};

/* Whether its bytes, read in column order, are the transpose of op(A) or op(B). */
static inline bool is_stored_transposed(const struct lt_product *product, enum lt_operand operand)
{
    return (product->operation.transposes[operand] != CUBLAS_OP_N) !=
           (product->layouts[operand].order == CUBLASLT_ORDER_ROW);
}

/* NULL when out of memory. */
struct command *matmul_command(const struct matmul *matmul);
