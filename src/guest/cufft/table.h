/* The plans behind a program's handles, which are small numbers. One lock guards them all. */
#pragma once

#include <cuda.h>

#include "api/cufft/calls.h"

struct plan {
    bool is_open;
    bool brings_work_area; /* the program does, so none is allocated */
    bool is_patient;
    cudaStream_t stream;
    void *work_area;

    /* Once it has been made. */
    fft_plan_t remote;
    size_t work_size;
    CUdeviceptr own_work_area;
    uint32_t complex_size;
    uint32_t accepted; /* a bit for each manner of transform that the host has taken */
};

cufftResult table_add(cufftHandle *handle);

/* NULL, with no lock held, unless the handle is open. */
struct plan *table_lock(cufftHandle handle);

/* Returns the status. */
cufftResult table_unlock(cufftResult status);

/* A copy, for use while the host is asked. False unless the handle is open. */
bool table_read(cufftHandle handle, struct plan *copy);
