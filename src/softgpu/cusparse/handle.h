/* cuSPARSE's handles, which have the same settings as cuBLAS's. */
#pragma once

#include "api/cusparse/problem.h"
#include "softgpu/cublas/blas.h"

/* Copies them. False if the handle is none. Takes the lock. */
bool sparse_settings(cusparseHandle_t handle, struct blas *settings);
