/* A cuBLASLt product, with its matrices, its descriptors, and a plain model of its result. */
#pragma once

#include <cublasLt.h>

#include "fixture.h"
#include "matrix.h"

/* A test's state is its handle. */
#define LT_TEST(test) cmocka_unit_test_setup_teardown(test, open_lt, close_lt)
int open_lt(void **state);
int close_lt(void **state);

#define SET(problem, name, type, value)                                                         \
    assert_ok(cublasLtMatmulDescSetAttribute((problem)->operation, CUBLASLT_MATMUL_DESC_##name, \
                                             &(type){value}, sizeof(type)))
#define SET_LAYOUT(layout, name, type, value)                                         \
    assert_ok(cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_##name, \
                                               &(type){value}, sizeof(type)))

enum operand {
    A,
    B,
    C,
    D,
    OPERANDS
};

struct types {
    cublasComputeType_t compute;
    cudaDataType scale, operands[OPERANDS];
};

extern const struct types floats, halves, bytes_to_bytes;

struct shape {
    int m, n, k, batch;
    bool transposed[2], in_row_order[OPERANDS];
};

struct problem {
    cublasLtHandle_t handle;
    struct types types;
    struct shape shape;
    struct matrix matrices[OPERANDS]; /* as they lie in memory */
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t layouts[OPERANDS];
    cublasLtMatmulPreference_t preference;

    /* What the call is given. The scalars start as 2 and -1, on the host. */
    void *operands[OPERANDS], *workspace;
    size_t workspace_size;
    const void *alpha, *beta;
    double room[2][2];
};

void problem_create(struct problem *problem, cublasLtHandle_t handle, struct types types,
                    struct shape shape);
void problem_free(struct problem *problem);
void problem_set_scalars(struct problem *problem, double alpha, double beta);

/* The model's element of op(A), op(B), C or D. */
double *problem_at(const struct problem *problem, enum operand operand, int index, int row,
                   int column);

/* The model's element of op(A) op(B). */
double problem_sum(const struct problem *problem, int index, int row, int column);

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares variables */
#define FOR_EACH(problem, index, row, column)                       \
    for (int index = 0; index < (problem)->shape.batch; index++)    \
        for (int column = 0; column < (problem)->shape.n; column++) \
            for (int row = 0; row < (problem)->shape.m; row++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Makes the model's D alpha op(A) op(B) + beta C. */
void problem_expect(const struct problem *problem, double alpha, double beta);

/* In the fixture's stream. */
cublasStatus_t problem_multiply(const struct problem *problem,
                                const cublasLtMatmulAlgo_t *algorithm);

/* Asks for the best algorithm. */
cublasStatus_t problem_suggest(const struct problem *problem,
                               cublasLtMatmulHeuristicResult_t *best);

/* Waits, and compares D with the model. */
void problem_compare(const struct problem *problem, double tolerance);

/* Asks, multiplies and compares. */
void problem_check(const struct problem *problem, double tolerance);
