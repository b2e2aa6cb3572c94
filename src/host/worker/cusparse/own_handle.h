/*
 * The handle on which one solve with blocks runs. The library's state for such a solve keeps the
 * handle, and frees memory in its stream when it ends, by which time a guest may have ended both.
 */
#pragma once

#include <cuda.h>

#include "host/worker/cusparse/work.h"

struct own_handle {
    cusparseHandle_t handle;
    CUstream idle;   /* its stream between steps */
    CUevent stepped; /* after the latest step */
};

/* Close it even if this fails. */
cusparseStatus_t own_handle_open(struct own_handle *own);

/* Around a step, for which it takes the settings of the guest's handle. */
cusparseStatus_t own_handle_begin_step(const struct own_handle *own, cusparseHandle_t guests);
void own_handle_end_step(const struct own_handle *own);

/* The state ends between these. Both do nothing to a zeroed one. */
void own_handle_await(const struct own_handle *own);
void own_handle_close(const struct own_handle *own);
