/*
 * What the guest asks of the worker. A plan there never has a work area of its own: the guest
 * allocates that like any other memory, and names it and the stream with each transform.
 */
#pragma once

#include "api/cufft/shape.h"

#define FFT_EXAMPLE_SHAPE                                   \
    (&(struct fft_shape){.sizes = {8},                      \
                         .batch = 1,                        \
                         .types = {CUDA_C_32F, CUDA_C_32F}, \
                         .execution_type = CUDA_C_32F,      \
                         .rank = 1})

typedef struct fft_plan *fft_plan_t;

cufftResult fft_plan_create(fft_plan_t *plan, const struct fft_shape *shape, size_t *work_size);
cufftResult fft_plan_destroy(fft_plan_t plan);
cufftResult fft_measure(const struct fft_shape *shape, size_t *work_size);

/* The operands are device addresses, which the worker confines to the spans that the plan has. */
cufftResult fft_run(fft_plan_t plan, uint64_t input, uint64_t output, uint64_t work_area,
                    int direction, cudaStream_t stream, int was_accepted);
