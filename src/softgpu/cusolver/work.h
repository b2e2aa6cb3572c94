/* Runs a valid call in its stream, with each operand checked as it runs. */
#pragma once

#include "softgpu/cusolver/api.h"

/* It waits where NVIDIA's library does, which spoils a capture. Takes the lock. */
cusolverStatus_t solver_submit(const struct blas *settings, const struct solver_call *call,
                               uint64_t work_size);
