/* Allocating and filling memory. */
#include "guest/cudart/entry.h"

CUresult cuMemsetD2D8_v2_ptds(CUdeviceptr target, size_t pitch, unsigned char value, size_t width,
                              size_t height);

cudaError_t api_cudaMalloc(void **pointer, size_t size)
{
    if (!pointer)
        return cudaErrorInvalidValue;
    CUdeviceptr address = 0;
    CUresult status = size ? cuMemAlloc(&address, size) : CUDA_SUCCESS;
    *pointer = (void *)address;
    return from_driver(status);
}

cudaError_t api_cudaMallocPitch(void **pointer, size_t *pitch, size_t width, size_t height)
{
    if (!pointer || !pitch)
        return cudaErrorInvalidValue;
    CUdeviceptr address = 0;
    *pitch = 0;
    CUresult status =
        width && height ? cuMemAllocPitch(&address, pitch, width, height, 4) : CUDA_SUCCESS;
    *pointer = (void *)address;
    return from_driver(status);
}

cudaError_t api_cudaHostGetDevicePointer(void **device, void *host, unsigned flags)
{
    CUdeviceptr address;
    CUresult status = cuMemHostGetDevicePointer(device ? &address : NULL, host, flags);
    if (status == CUDA_SUCCESS && device)
        *device = (void *)address;
    return from_driver(status);
}

cudaError_t api_cudaMemset2D(void *target, size_t pitch, int value, size_t width, size_t height,
                             cudaStream_t default_stream)
{
    return from_driver((default_stream == STREAM_PER_THREAD ? cuMemsetD2D8_v2_ptds : cuMemsetD2D8)(
        (uintptr_t)target, pitch, value, width, height));
}

cudaError_t api_cudaMemset(void *target, int value, size_t size, cudaStream_t default_stream)
{
    return api_cudaMemset2D(target, size, value, size, 1, default_stream);
}

cudaError_t api_cudaMemset2DAsync(void *target, size_t pitch, int value, size_t width,
                                  size_t height, cudaStream_t stream)
{
    return from_driver(cuMemsetD2D8Async((uintptr_t)target, pitch, value, width, height, stream));
}

cudaError_t api_cudaMemsetAsync(void *target, int value, size_t size, cudaStream_t stream)
{
    return from_driver(cuMemsetD8Async((uintptr_t)target, value, size, stream));
}

cudaError_t api_cudaFree(void *pointer)
{
    return from_driver(cuMemFree((uintptr_t)pointer));
}

cudaError_t api_cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes)
{
    return from_driver(cuMemGetInfo(free_bytes, total_bytes));
}

cudaError_t api_cudaMallocHost(void **pointer, size_t size)
{
    return from_driver(cuMemHostAlloc(pointer, size, 0));
}

cudaError_t api_cudaHostAlloc(void **pointer, size_t size, unsigned flags)
{
    return from_driver(cuMemHostAlloc(pointer, size, flags));
}

cudaError_t api_cudaFreeHost(void *pointer)
{
    return from_driver(cuMemFreeHost(pointer));
}

cudaError_t api_cudaHostRegister(void *pointer, size_t size, unsigned flags)
{
    return from_driver(cuMemHostRegister(pointer, size, flags));
}

cudaError_t api_cudaHostUnregister(void *pointer)
{
    return from_driver(cuMemHostUnregister(pointer));
}

cudaError_t api_cudaHostGetFlags(unsigned *flags, void *pointer)
{
    return from_driver(cuMemHostGetFlags(flags, pointer));
}

cudaError_t api_cudaMallocManaged(void **pointer, size_t size, unsigned flags)
{
    if (pointer && !size) {
        *pointer = NULL;
        return cudaSuccess;
    }
    return from_driver(cuMemAllocManaged((CUdeviceptr *)pointer, size, flags));
}

cudaError_t api_cudaMalloc3D(struct cudaPitchedPtr *volume, struct cudaExtent extent)
{
    size_t rows;
    if (!volume || __builtin_mul_overflow(extent.height, extent.depth, &rows))
        return cudaErrorInvalidValue;
    volume->xsize = extent.width;
    volume->ysize = extent.height;
    return api_cudaMallocPitch(&volume->ptr, &volume->pitch, extent.width, rows);
}

cudaError_t api_cudaMemset3DAsync(struct cudaPitchedPtr volume, int value, struct cudaExtent extent,
                                  cudaStream_t stream)
{
    if (!extent.width || !extent.height || !extent.depth)
        return api_cudaMemsetAsync(NULL, value, 0, stream);
    if (extent.height > volume.ysize || (extent.depth > 1 && extent.width > volume.pitch))
        return cudaErrorInvalidValue;
    cudaError_t status = cudaSuccess;
    /* From the last slice, so that a fill that overruns is refused before it has begun. */
    for (size_t z = extent.depth; z-- && status == cudaSuccess;)
        status = api_cudaMemset2DAsync((char *)volume.ptr + z * volume.ysize * volume.pitch,
                                       volume.pitch, value, extent.width, extent.height, stream);
    return status;
}

cudaError_t api_cudaMemset3D(struct cudaPitchedPtr volume, int value, struct cudaExtent extent,
                             cudaStream_t default_stream)
{
    return api_cudaMemset3DAsync(volume, value, extent, default_stream);
}

cudaError_t query_cudaPointerGetAttributes(struct cudaPointerAttributes *attributes,
                                           const void *pointer)
{
    if (!attributes)
        return cudaErrorInvalidValue;
    *attributes = (struct cudaPointerAttributes){0};
    unsigned type = 0, is_managed = 0;
    CUpointer_attribute wanted[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
        CU_POINTER_ATTRIBUTE_HOST_POINTER};
    void *outputs[] = {&type, &is_managed, &attributes->device, &attributes->devicePointer,
                       &attributes->hostPointer};
    CUresult status = cuPointerGetAttributes(COUNT_OF(wanted), wanted, outputs, (uintptr_t)pointer);
    /* Unregistered, host and device are numbered alike in both APIs. */
    attributes->type = is_managed ? cudaMemoryTypeManaged : (enum cudaMemoryType)type;
    return from_driver(status);
}
