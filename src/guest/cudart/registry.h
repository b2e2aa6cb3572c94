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

/* As registry_function, but any other address is passed on as a handle of the driver's. */
cudaError_t registry_launchable(const void *kernel, CUfunction *function);

/* Sets a kernel's attribute or cache preference on the current device; see kernel_settings.h. */
cudaError_t registry_set(const void *host_function, unsigned which, int value);
