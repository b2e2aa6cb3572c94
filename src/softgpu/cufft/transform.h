/* A plan's work on the device. */
#pragma once

#pragma GCC visibility push(default)
#include <cufftXt.h>
#pragma GCC visibility pop

#include "api/cufft/shape.h"
#include "softgpu/driver/order/command.h"

struct transform {
    struct fft_shape shape;
    uint64_t input, output, work_area;
    int direction;
};

/* A long signal is worked on in the work area. Short ones need none. */
size_t transform_work_size(const struct fft_shape *shape);

/* NULL when out of memory. */
struct command *transform_command(const struct transform *transform);
