/* What each routine takes and does. */
#pragma once

#include "api/cusparse/problem.h"

#define ONE_OF(member) (1U << (member))

enum {
    AS_CSR = ONE_OF(FORMAT_CSR),
    AS_CSC = ONE_OF(FORMAT_CSC),
    AS_COO = ONE_OF(FORMAT_COO),
    AS_BSR = ONE_OF(FORMAT_BSR),
    AS_ENTRIES = AS_CSR | AS_CSC | AS_COO,
    AS_SPARSE = AS_ENTRIES | AS_BSR,
    AS_SPARSE_VECTOR = ONE_OF(FORMAT_SPARSE_VECTOR),
    AS_VECTOR = ONE_OF(FORMAT_VECTOR),
    AS_MATRIX = ONE_OF(FORMAT_MATRIX),
};

enum {
    IS_PRODUCT = 1 << 0, /* of A and B; otherwise all operands have one shape */
    IS_SOLVE = 1 << 1,
    IS_BATCHED = 1 << 2,
    HAS_PLAN = 1 << 3, /* the library keeps something between the steps */
    HAS_ANALYSIS = 1 << 4,
    HAS_NO_BUFFER = 1 << 5,
    HAS_BETA = 1 << 6,
    KEEPS_COUNT = 1 << 7,
    RUN_WAITS = 1 << 8, /* for the stream, to read a number from the device */
    TRIANGULAR = IS_PRODUCT | IS_SOLVE | HAS_PLAN | HAS_ANALYSIS,
    PRODUCT = IS_PRODUCT | HAS_BETA,
};

struct sparse_traits {
    uint32_t formats[SPARSE_OPERANDS], flags, last_algorithm;
};

static inline const struct sparse_traits *sparse_traits(int32_t routine)
{
    /* clang-format off */
    static const struct sparse_traits traits[SPARSE_ROUTINES] = {
        [SPARSE_SOLVE_VECTOR] = {{AS_CSR | AS_COO, AS_VECTOR, AS_VECTOR}, TRIANGULAR, 0},
        [SPARSE_SOLVE_MATRIX] = {{AS_CSR | AS_COO, AS_MATRIX, AS_MATRIX}, TRIANGULAR, 0},
        [SPARSE_MULTIPLY_VECTOR] = {{AS_SPARSE, AS_VECTOR, AS_VECTOR}, PRODUCT, CUSPARSE_SPMV_BSR_ALG1},
        [SPARSE_MULTIPLY_MATRIX] = {{AS_SPARSE, AS_MATRIX, AS_MATRIX}, PRODUCT | IS_BATCHED,
                                    CUSPARSE_SPMM_BSR_ALG1},
        [SPARSE_MULTIPLY_SPARSE] = {{AS_CSR, AS_CSR, AS_CSR}, PRODUCT | HAS_PLAN | HAS_ANALYSIS,
                                    CUSPARSE_SPGEMM_ALG1},
        [SPARSE_SAMPLE] = {{AS_MATRIX, AS_MATRIX, AS_CSR | AS_BSR}, PRODUCT | IS_BATCHED, 0},
        [SPARSE_TO_DENSE] = {{AS_ENTRIES, 0, AS_MATRIX}, 0, 0},
        [SPARSE_FROM_DENSE] = {{AS_MATRIX, 0, AS_ENTRIES}, HAS_ANALYSIS, 0},
        [SPARSE_GATHER] = {{AS_VECTOR, 0, AS_SPARSE_VECTOR}, HAS_NO_BUFFER, 0},
        [SPARSE_SCATTER] = {{AS_SPARSE_VECTOR, 0, AS_VECTOR}, HAS_NO_BUFFER, 0},
        [SPARSE_BLOCK_SOLVE_VECTOR] = {{AS_BSR, AS_VECTOR, AS_VECTOR}, TRIANGULAR, 0},
        [SPARSE_BLOCK_SOLVE_MATRIX] = {{AS_BSR, AS_MATRIX, AS_MATRIX}, TRIANGULAR, 0},
        [SPARSE_BLOCK_MULTIPLY_VECTOR] = {{AS_BSR, AS_VECTOR, AS_VECTOR}, PRODUCT | HAS_NO_BUFFER, 0},
        [SPARSE_BLOCK_MULTIPLY_MATRIX] = {{AS_BSR, AS_MATRIX, AS_MATRIX}, PRODUCT | HAS_NO_BUFFER, 0},
        [SPARSE_ADD] = {{AS_CSR, AS_CSR, AS_CSR}, HAS_ANALYSIS | HAS_BETA, 0},
        [SPARSE_TRANSPOSE] = {{AS_CSR, 0, AS_CSC}, KEEPS_COUNT | RUN_WAITS, CUSPARSE_CSR2CSC_ALG1},
        [SPARSE_COMPRESS] = {{AS_COO, 0, AS_CSR}, KEEPS_COUNT | HAS_NO_BUFFER, 0},
        [SPARSE_EXPAND] = {{AS_CSR, 0, AS_COO}, KEEPS_COUNT | HAS_NO_BUFFER, 0},
        [SPARSE_SORT_BY_ROW] = {{0, 0, AS_COO | AS_CSR}, RUN_WAITS, 0},
        [SPARSE_SORT_BY_COLUMN] = {{0, 0, AS_COO | AS_CSC}, RUN_WAITS, 0},
        [SPARSE_COUNT_UP] = {{0, 0, AS_VECTOR}, HAS_NO_BUFFER, 0},
    };
    /* clang-format on */
    return &traits[routine];
}

static inline bool sparse_routine_has(int32_t routine, unsigned flag)
{
    return sparse_traits(routine)->flags & flag;
}

static inline bool sparse_is_older(int32_t routine)
{
    return routine >= SPARSE_BLOCK_SOLVE_VECTOR;
}

static inline bool sparse_is_block_solve(int32_t routine)
{
    return sparse_is_older(routine) && sparse_routine_has(routine, IS_SOLVE);
}
