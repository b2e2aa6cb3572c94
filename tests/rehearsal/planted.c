/* Preloaded in front of vgpu's runtime, it gives vgpu the fault that PLANTED names. */
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default"))) cudaError_t

static bool is_planted(const char *fault)
{
    const char *planted = getenv("PLANTED");
    return planted && !strcmp(planted, fault);
}

EXPORTED cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                          size_t shared_size, cudaStream_t stream)
{
    static unsigned launches;
    if (is_planted("dropped launch") && ++launches == 2)
        return cudaSuccess;
    if (is_planted("wrong shape") && ++launches == 2)
        grid.y++;
    __typeof__(cudaLaunchKernel) *real = dlsym(RTLD_NEXT, __func__);
    return real(kernel, grid, block, arguments, shared_size, stream);
}

EXPORTED cudaFuncSetAttribute(const void *kernel, enum cudaFuncAttribute attribute, int value)
{
    __typeof__(cudaFuncSetAttribute) *real = dlsym(RTLD_NEXT, __func__);
    cudaError_t status = real(kernel, attribute, value);
    return status && is_planted("wrong status") ? cudaErrorInvalidConfiguration : status;
}

EXPORTED cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *kernel, int threads,
                                                       size_t shared_size)
{
    __typeof__(cudaOccupancyMaxActiveBlocksPerMultiprocessor) *real = dlsym(RTLD_NEXT, __func__);
    cudaError_t status = real(blocks, kernel, threads, shared_size);
    *blocks -= is_planted("wrong output");
    return status;
}
