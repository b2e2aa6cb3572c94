/* The program's generators. Their options are set here, with no word to the host. */
#pragma once

#include <cuda.h>

#include "api/curand/calls.h"

struct generator {
    device_generator_t on_device; /* or NULL, and then it has a number */
    uint32_t host_number;
    CUcontext context;
    cudaStream_t stream;
    struct random_request request;
    bool has_run;
    double table_lambda; /* of the Poisson table that the host has made for it, or 0 */
};

/* A copy, to use with no lock. False if the handle is no generator's. */
bool generator_read(curandGenerator_t handle, struct generator *copy);

/* Notes that the host has carried out the copy's request. */
void generator_has_run(curandGenerator_t handle, const struct generator *copy);
