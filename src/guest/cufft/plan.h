/* A plan's life: its options, its counterpart in the worker, and its work area. */
#pragma once

#include "api/cufft/shape.h"

/* The shape has passed fft_check. */
cufftResult plan_make(cufftHandle handle, struct fft_shape shape, size_t *work_size);
