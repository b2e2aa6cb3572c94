/* Stream-ordered allocation, whose handles, structs and enumerations are the driver's own. */
#include "guest/cudart/entry.h"

cudaError_t api_cudaMallocAsync(void **pointer, size_t size, cudaStream_t stream)
{
    return from_driver(cuMemAllocAsync((CUdeviceptr *)pointer, size, stream));
}

cudaError_t api_cudaMallocFromPoolAsync(void **pointer, size_t size, cudaMemPool_t pool,
                                        cudaStream_t stream)
{
    return from_driver(cuMemAllocFromPoolAsync((CUdeviceptr *)pointer, size, pool, stream));
}

/* Only a default stream needs the thread to have a context. */
cudaError_t query_cudaFreeAsync(void *pointer, cudaStream_t stream)
{
    bool is_default = !stream || stream == STREAM_LEGACY || stream == STREAM_PER_THREAD;
    cudaError_t status = is_default ? enter_api() : cudaSuccess;
    return status == cudaSuccess ? from_driver(cuMemFreeAsync((uintptr_t)pointer, stream)) : status;
}

cudaError_t query_cudaMemPoolCreate(cudaMemPool_t *pool, const struct cudaMemPoolProps *properties)
{
    return from_driver(cuMemPoolCreate(pool, (const CUmemPoolProps *)properties));
}

cudaError_t query_cudaMemPoolDestroy(cudaMemPool_t pool)
{
    return from_driver(cuMemPoolDestroy(pool));
}

cudaError_t query_cudaMemPoolTrimTo(cudaMemPool_t pool, size_t keep)
{
    return from_driver(cuMemPoolTrimTo(pool, keep));
}

cudaError_t query_cudaMemPoolGetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr attribute,
                                          void *value)
{
    return from_driver(cuMemPoolGetAttribute(pool, (CUmemPool_attribute)attribute, value));
}

cudaError_t query_cudaMemPoolSetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr attribute,
                                          void *value)
{
    return from_driver(cuMemPoolSetAttribute(pool, (CUmemPool_attribute)attribute, value));
}

cudaError_t query_cudaMemPoolSetAccess(cudaMemPool_t pool, const struct cudaMemAccessDesc *accesses,
                                       size_t count)
{
    return from_driver(cuMemPoolSetAccess(pool, (const CUmemAccessDesc *)accesses, count));
}

cudaError_t query_cudaMemPoolGetAccess(enum cudaMemAccessFlags *flags, cudaMemPool_t pool,
                                       struct cudaMemLocation *location)
{
    return from_driver(
        cuMemPoolGetAccess((CUmemAccess_flags *)flags, pool, (CUmemLocation *)location));
}

cudaError_t query_cudaDeviceGetDefaultMemPool(cudaMemPool_t *pool, int device)
{
    return from_driver(cuDeviceGetDefaultMemPool(pool, device));
}

cudaError_t query_cudaDeviceGetMemPool(cudaMemPool_t *pool, int device)
{
    return from_driver(cuDeviceGetMemPool(pool, device));
}

cudaError_t query_cudaDeviceSetMemPool(int device, cudaMemPool_t pool)
{
    return from_driver(cuDeviceSetMemPool(device, pool));
}
