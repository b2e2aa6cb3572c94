/* cuBLAS handles, and the operands that routines note at the call and read when they run. */
#pragma once

#include "softgpu/cublas/element.h"
#include "softgpu/driver/order/command.h"

#pragma GCC visibility push(default)
#include <cublas_v2.h>

#include "api/cublas/groups.h"
#include "api/cublas/halves.h"
#include "api/cublas/shapes.h"
#include "api/cublas/types.h"
#pragma GCC visibility pop

struct blas {
    CUstream stream;
    cublasPointerMode_t pointer_mode;
};

struct scalar {
    const struct element *element;
    bool on_device; /* at the address, or else the value was taken at the call */
    uint64_t address;
    double complex value;
};

/* A batch of column-major matrices. */
struct matrices {
    const struct element *element;
    uint64_t address; /* of the first matrix, or of an array of pointers if indirect */
    bool indirect;
    int64_t stride; /* in elements, as is leading */
    int rows, columns, leading;
};

/* Copies the handle's settings. Takes the lock. */
cublasStatus_t blas_settings(cublasHandle_t handle, struct blas *settings);

/* Whether its math mode forbids inexact shortcuts. Takes the lock. */
bool blas_is_pedantic(cublasHandle_t handle);

/* Queues the command, or fails if it is NULL. Takes the lock, and the caller's reference. */
cublasStatus_t blas_submit(const struct blas *settings, struct command *command);

/* These need no lock. */
bool scalar_take(const struct blas *settings, const struct element *element, const void *pointer,
                 struct scalar *scalar);
bool scalar_is_known_zero(const struct scalar *scalar);
bool matrices_are_aligned(const struct matrices *matrices);
bool matrices_are_valid(const struct matrices *matrices);

/* For running work. Both fault the context if they fail. */
bool scalar_read(struct context *context, const struct scalar *scalar, double complex *value);
uint8_t *matrices_reach(struct context *context, const struct matrices *matrices, uint64_t index,
                        bool writing);
