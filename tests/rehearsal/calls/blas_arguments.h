/*
 * Arguments for cuBLAS. Kernels write to the operands, so these are no buffers: each handle has
 * memory of its own, which nobody reads back, and in which every shape that is drawn here fits.
 */
#pragma once

#include <cublas_v2.h>

#include "streams.h"

/* Its stream becomes the step's. */
cublasHandle_t blas(void);

/* The same for a call that only reads or changes the handle. */
cublasHandle_t idle_blas(void);

cublasHandle_t *new_blas(void);

/* These change the handle if the step succeeds. */
cudaStream_t blas_stream(void);
cublasPointerMode_t pointer_mode(void);
void *workspace(void);
size_t workspace_size(void);

/* What cuBLAS does if a pointer is NULL or misaligned. What it leaves to a kernel is not drawn. */
enum checks {
    UNCHECKED = 0,
    IF_NULL = 1,
    IF_MISALIGNED = 2,
    CRASHES_ON_HOST = 4,
    UNLESS_ZERO = 8, /* a scalar that switches checks off if it is 0, and so never is */
};

const void *scalar(enum checks checks);
void *result(bool is_dot);

/* Room for what makes or describes a rotation, wherever scalars are. */
void *rotation(void);
const void *group_scalars(void);

/* On the device, for pivots or for a status of each member. */
int *integers(bool may_be_null);

/* On the host, for the number of the argument that is bad. */
int *bad_argument(void);

/* For a routine that sets itself up, for a process or for each stream, with a call that spoils a
 * capture. */
void avoid_captures(void);
void avoid_other_captures(void);

/* One of three places, or an array of pointers to the batch that starts there. */
void *operand(unsigned place, enum checks checks);
void *operands(unsigned place);

int dimension(void);
int leading(void);
int increment(struct choices bad);
long long stride(void);
int batch_count(struct choices bad);

/* NVIDIA's cuBLAS blames a later call for an error that it got from the driver. This takes it. */
void absorb_driver_error(void);
