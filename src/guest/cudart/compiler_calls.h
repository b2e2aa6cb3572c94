/* Exports that cuda_runtime_api.h does not declare: above all, those that nvcc's code calls. */
#pragma once

#include <cuda_runtime_api.h>

void **__cudaRegisterFatBinary(void *wrapper);
void __cudaRegisterFatBinaryEnd(void **fatbin);
void __cudaUnregisterFatBinary(void **fatbin);
char __cudaInitModule(void **fatbin);

void __cudaRegisterFunction(void **fatbin, const void *host_function, void *device_function,
                            const char *name, int thread_limit, void *thread, void *block,
                            void *block_shape, void *grid_shape, void *warp_size);
void __cudaRegisterVar(void **fatbin, const void *host_variable, void *device_variable,
                       const char *name, int is_extern, size_t size, int is_constant,
                       int is_global);
void __cudaRegisterManagedVar(void **fatbin, void **host_variable, void *device_variable,
                              const char *name, int is_extern, size_t size, int is_constant,
                              int is_global);

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_size, void *stream);
cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_size,
                                       cudaStream_t *stream);

cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *host_function);
cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments,
                               size_t shared_size, cudaStream_t stream);
cudaError_t __cudaLaunchKernel_ptsz(cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments,
                                    size_t shared_size, cudaStream_t stream);

#if CUDART_VERSION < 13000
#undef cudaGetDeviceProperties
cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device);
#endif
