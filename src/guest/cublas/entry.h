/*
 * What cuBLAS's functions share. A handle's state lives in libcuda, with the other handles.
 *
 * A call that is plainly good is queued. What cuBLAS refuses differs by routine and by release, so
 * any other call is doubtful: it waits for the verdict of the host's cuBLAS, but not for the
 * device.
 */
#pragma once

#include <cublas_v2.h>

#include "guest/extension.h"
#include "implemented.h"

cublasStatus_t from_driver(CUresult status);

/* The status of a call that was sent, with this verdict if it got one. */
cublasStatus_t from_host(CUresult status, int verdict);

struct blas_settings settings_for_call(const struct blas_state *state, bool is_doubtful);

/* Copies a scalar of this size if it is on the host, else its address. False if it is missing. */
bool take_scalar(const struct blas_state *state, const void *scalar, size_t size, uint64_t into[2]);

static inline bool is_aligned_operand(uint64_t address, size_t element_size)
{
    return address && address % element_size == 0;
}

/* Whether a leading dimension suits a matrix with this many rows. */
static inline bool spans_rows(int leading, int rows)
{
    return leading >= 1 && leading >= rows;
}

static inline cublasStatus_t refuse(cublasStatus_t status)
{
    return status;
}
