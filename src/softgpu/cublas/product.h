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
