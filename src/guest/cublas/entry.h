/* What cuBLAS's functions share. A handle's state lives in libcuda, with the other handles. */
#pragma once

#include <cublas_v2.h>

#include "guest/extension.h"
#include "implemented.h"

cublasStatus_t from_driver(CUresult status);

/* Copies a scalar of this size if it is on the host, else its address. False if it is missing. */
bool take_scalar(const struct blas_state *state, const void *scalar, size_t size, uint64_t into[2]);

/* Whether a leading dimension suits a matrix with this many rows. */
static inline bool spans_rows(int leading, int rows)
{
    return leading >= 1 && leading >= rows;
}

static inline cublasStatus_t refuse(cublasStatus_t status)
{
    return status;
}
