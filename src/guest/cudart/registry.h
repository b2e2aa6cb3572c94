/*
 * The kernels and variables that nvcc's code registers, keyed by their addresses on the host.
 * Registering only notes pointers. A fatbin is loaded when a context first uses something in it.
 * A cudaKernel_t is the host function's address too.
 */
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

cudaError_t registry_function(const void *host_function, CUfunction *function);
cudaError_t registry_variable(const void *host_variable, void **address, size_t *size);
