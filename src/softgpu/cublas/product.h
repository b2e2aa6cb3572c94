/* Computes C = alpha op(A) op(B) + beta C for a batch, one tile of C at a time on the pool. */
#pragma once

#include "softgpu/cublas/blas.h"

struct product {
    struct matrices a, b, c;
    bool transpose_a, transpose_b;
    struct scalar alpha, beta;
    int depth; /* k */
    int batch;
};

/* For running work. Reports its own faults. */
void product_run(const struct product *product, struct context *context);

enum {
    PRODUCT_TILE = 192 /* rows and columns, at most */
};

/* A rectangle of a matrix. */
struct window {
    int row, column, rows, columns;
};

/* Takes a tile of op(A) op(B), column by column. It may be called on any thread. */
typedef void product_finish(const void *purpose, struct context *context, uint64_t index,
                            struct window tile, const double *sums);

/* The same, but it stores nothing and scales nothing. C gives only the product's size. */
void product_run_with(const struct product *product, struct context *context,
                      product_finish *finish, const void *purpose);
