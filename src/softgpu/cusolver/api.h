/* cuSOLVER's functions, which the device exports, and the objects that tune them. */
#pragma once

#include "softgpu/cublas/blas.h"

#pragma GCC visibility push(default)
#include <cusolverDn.h>
#pragma GCC visibility pop

#include "api/cusolver/shapes.h"

/* Copies the handle's stream. Takes the lock. */
cusolverStatus_t solver_settings(cusolverDnHandle_t handle, struct blas *settings);
