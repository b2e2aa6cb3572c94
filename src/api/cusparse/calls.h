/* The calls that carry every cuSPARSE problem to the worker. */
#pragma once

#include "api/cusparse/problem.h"

cusparseStatus_t sparse_handle_create(cusparseHandle_t *handle);

/* What the library keeps between the steps of one routine. */
typedef struct sparse_plan *sparse_plan_t;

cusparseStatus_t sparse_plan_create(sparse_plan_t *plan, cusparseHandle_t handle, int routine);
cusparseStatus_t sparse_plan_destroy(sparse_plan_t plan);

/* Of each address, it needs only whether it is NULL, and its alignment. */
cusparseStatus_t sparse_measure(cusparseHandle_t handle, const struct sparse_problem *problem,
                                const struct sparse_addresses *addresses, size_t *size);

/* Any later step. It waits for the host's status if that is new, or if it has an outcome. */
cusparseStatus_t sparse_advance(cusparseHandle_t handle, sparse_plan_t plan,
                                const struct sparse_problem *problem,
                                const struct sparse_addresses *addresses, int step, int scalar_type,
                                const void *alpha, const void *beta, struct sparse_outcome *outcome,
                                int was_accepted);

/* Arguments that the device takes, for the fuzzer to start from. */
/* clang-format off */
#define SPARSE_EXAMPLE_OPERAND(kind, width, entries) \
    {.rows = 4, .columns = (width), .count = (entries), .block_rows = 1, .block_columns = 1, \
     .leading = 4, .format = (kind), .index_type = CUSPARSE_INDEX_32I, \
     .order = CUSPARSE_ORDER_COL, .batch = 1}
#define SPARSE_EXAMPLE &(struct sparse_problem){.routine = SPARSE_SOLVE_VECTOR, .operands = { \
    SPARSE_EXAMPLE_OPERAND(FORMAT_CSR, 4, 4), SPARSE_EXAMPLE_OPERAND(FORMAT_VECTOR, 1, 0), \
    SPARSE_EXAMPLE_OPERAND(FORMAT_VECTOR, 1, 0)}}
/* clang-format on */
