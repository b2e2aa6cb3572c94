/* Turns a blas_routine message into the call that it stands for. */
#pragma once

#include "generated/messages.h"
#include "host/worker/driver/backend.h"

struct blas_routine {
    const char *name;
    size_t scalar_size; /* of alpha, beta or the result */
    bool has_result;
    cublasStatus_t (*call)(cublasHandle_t handle, const struct blas_routine_request *r,
                           const void *alpha, const void *beta);
};

/* NULL for a number that no routine has. */
const struct blas_routine *blas_routine_find(uint32_t number);
