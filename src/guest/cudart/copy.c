#include "guest/cudart/copy.h"

#include "guest/cudart/entry.h"
#include "guest/cudart/registry.h"

CUresult cuMemcpy3D_v2_ptds(const CUDA_MEMCPY3D *copy);

/* A synchronous copy's stream is one of the two default ones. */
struct timing {
    cudaStream_t stream;
    bool synchronous;
};

static struct timing synchronous(cudaStream_t stream)
{
    return (struct timing){stream, true};
}

static struct timing queued(cudaStream_t stream)
{
    return (struct timing){stream, false};
}

cudaError_t copy_describe(const struct cudaMemcpy3DParms *c, CUDA_MEMCPY3D *described)
{
    static const CUmemorytype ends[][2] = {
        [cudaMemcpyHostToHost] = {CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_HOST},
        [cudaMemcpyHostToDevice] = {CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_DEVICE},
        [cudaMemcpyDeviceToHost] = {CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_HOST},
        [cudaMemcpyDeviceToDevice] = {CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_DEVICE},
        [cudaMemcpyDefault] = {CU_MEMORYTYPE_UNIFIED, CU_MEMORYTYPE_UNIFIED},
    };
    if (!c)
        return cudaErrorInvalidValue;
    if ((size_t)c->kind >= COUNT_OF(ends))
        return cudaErrorInvalidMemcpyDirection;
    size_t width = c->extent.width;
    bool has_rows = c->extent.height && c->extent.depth && (c->extent.height | c->extent.depth) > 1;
    if (has_rows && (width > c->dstPtr.pitch || width > c->srcPtr.pitch))
        return cudaErrorInvalidPitchValue;
    if (width && c->extent.depth > 1 &&
        c->extent.height > min_u64(c->srcPtr.ysize, c->dstPtr.ysize))
        return cudaErrorInvalidPitchValue;
    *described = (CUDA_MEMCPY3D){
        .srcXInBytes = c->srcPos.x,
        .srcY = c->srcPos.y,
        .srcZ = c->srcPos.z,
        .srcMemoryType = c->srcArray ? CU_MEMORYTYPE_ARRAY : ends[c->kind][0],
        .srcHost = c->srcPtr.ptr,
        .srcDevice = (uintptr_t)c->srcPtr.ptr,
        .srcPitch = c->srcPtr.pitch,
        .srcHeight = c->srcPtr.ysize,
        .dstXInBytes = c->dstPos.x,
        .dstY = c->dstPos.y,
        .dstZ = c->dstPos.z,
        .dstMemoryType = c->dstArray ? CU_MEMORYTYPE_ARRAY : ends[c->kind][1],
        .dstHost = c->dstPtr.ptr,
        .dstDevice = (uintptr_t)c->dstPtr.ptr,
        .dstPitch = c->dstPtr.pitch,
        .dstHeight = c->dstPtr.ysize,
        .WidthInBytes = width,
        .Height = c->extent.height,
        .Depth = c->extent.depth,
    };
    return cudaSuccess;
}

struct cudaMemcpy3DParms copy_plain(void *target, const void *source, size_t size,
                                    enum cudaMemcpyKind kind)
{
    return (struct cudaMemcpy3DParms){
        .srcPtr.ptr = (void *)source, .dstPtr.ptr = target, .extent = {size, 1, 1}, .kind = kind};
}

static cudaError_t copy_3d(const struct cudaMemcpy3DParms *copy, struct timing timing)
{
    CUDA_MEMCPY3D described;
    cudaError_t status = copy_describe(copy, &described);
    if (status != cudaSuccess)
        return status;
    if (!timing.synchronous)
        return from_driver(cuMemcpy3DAsync(&described, timing.stream));
    return from_driver(timing.stream == STREAM_PER_THREAD ? cuMemcpy3D_v2_ptds(&described)
                                                          : cuMemcpy3D(&described));
}

static cudaError_t copy_2d(void *target, size_t target_pitch, const void *source,
                           size_t source_pitch, size_t width, size_t height,
                           enum cudaMemcpyKind kind, struct timing timing)
{
    struct cudaMemcpy3DParms copy = copy_plain(target, source, width, kind);
    copy.dstPtr.pitch = target_pitch;
    copy.srcPtr.pitch = source_pitch;
    copy.extent.height = height;
    return copy_3d(&copy, timing);
}

static cudaError_t copy_1d(void *target, const void *source, size_t size, enum cudaMemcpyKind kind,
                           struct timing timing)
{
    return copy_2d(target, size, source, size, size, 1, kind, timing);
}

cudaError_t api_cudaMemcpy(void *target, const void *source, size_t size, enum cudaMemcpyKind kind,
                           cudaStream_t default_stream)
{
    return copy_1d(target, source, size, kind, synchronous(default_stream));
}

cudaError_t api_cudaMemcpyAsync(void *target, const void *source, size_t size,
                                enum cudaMemcpyKind kind, cudaStream_t stream)
{
    return copy_1d(target, source, size, kind, queued(stream));
}

cudaError_t api_cudaMemcpy2D(void *target, size_t target_pitch, const void *source,
                             size_t source_pitch, size_t width, size_t height,
                             enum cudaMemcpyKind kind, cudaStream_t default_stream)
{
    return copy_2d(target, target_pitch, source, source_pitch, width, height, kind,
                   synchronous(default_stream));
}

cudaError_t api_cudaMemcpy2DAsync(void *target, size_t target_pitch, const void *source,
                                  size_t source_pitch, size_t width, size_t height,
                                  enum cudaMemcpyKind kind, cudaStream_t stream)
{
    return copy_2d(target, target_pitch, source, source_pitch, width, height, kind, queued(stream));
}

static bool are_devices(int first, int second)
{
    CUdevice device;
    return cuDeviceGet(&device, first) == CUDA_SUCCESS &&
           cuDeviceGet(&device, second) == CUDA_SUCCESS;
}

cudaError_t api_cudaMemcpyPeerAsync(void *target, int target_device, const void *source,
                                    int source_device, size_t size, cudaStream_t stream)
{
    return are_devices(target_device, source_device)
               ? from_driver(cuMemcpyPeerAsync((uintptr_t)target, NULL, (uintptr_t)source, NULL,
                                               size, stream))
               : cudaErrorInvalidDevice;
}

cudaError_t api_cudaMemcpyPeer(void *target, int target_device, const void *source,
                               int source_device, size_t size)
{
    return are_devices(target_device, source_device)
               ? from_driver(cuMemcpyPeer((uintptr_t)target, NULL, (uintptr_t)source, NULL, size))
               : cudaErrorInvalidDevice;
}

cudaError_t api_cudaMemcpy3D(const struct cudaMemcpy3DParms *copy, cudaStream_t default_stream)
{
    return copy_3d(copy, synchronous(default_stream));
}

cudaError_t api_cudaMemcpy3DAsync(const struct cudaMemcpy3DParms *copy, cudaStream_t stream)
{
    return copy_3d(copy, queued(stream));
}

cudaError_t api_cudaMemcpy3DPeerAsync(const struct cudaMemcpy3DPeerParms *c, cudaStream_t stream)
{
    if (!c)
        return cudaErrorInvalidValue;
    if (!are_devices(c->dstDevice, c->srcDevice))
        return cudaErrorInvalidDevice;
    struct cudaMemcpy3DParms copy = {c->srcArray, c->srcPos, c->srcPtr, c->dstArray,
                                     c->dstPos,   c->dstPtr, c->extent, cudaMemcpyDeviceToDevice};
    /* A capture takes no peer copy, not even one of nothing. */
    cudaError_t status = from_driver(cuMemcpyPeerAsync(0, NULL, 0, NULL, 0, stream));
    return status == cudaSuccess ? copy_3d(&copy, queued(stream)) : status;
}

cudaError_t api_cudaMemcpy3DPeer(const struct cudaMemcpy3DPeerParms *copy,
                                 cudaStream_t default_stream)
{
    /* A peer copy of nothing still waits for every context. */
    cudaError_t status = from_driver(cuMemcpyPeer(0, NULL, 0, NULL, 0));
    if (status == cudaSuccess)
        status = api_cudaMemcpy3DPeerAsync(copy, default_stream);
    return status == cudaSuccess ? from_driver(cuMemcpyPeer(0, NULL, 0, NULL, 0)) : status;
}

cudaError_t api_cudaGetSymbolAddress(void **address, const void *symbol)
{
    size_t size;
    return address ? registry_variable(symbol, address, &size) : cudaErrorInvalidValue;
}

cudaError_t api_cudaGetSymbolSize(size_t *size, const void *symbol)
{
    void *address;
    return size ? registry_variable(symbol, &address, size) : cudaErrorInvalidValue;
}

static cudaError_t copy_symbol(const void *symbol, size_t offset, void *other, size_t size,
                               bool to_symbol, enum cudaMemcpyKind kind, struct timing timing)
{
    void *base;
    size_t length;
    cudaError_t status = registry_variable(symbol, &base, &length);
    if (status != cudaSuccess)
        return status;
    if (!range_within(offset, size, 0, length))
        return cudaErrorInvalidValue;
    if (kind == cudaMemcpyHostToHost ||
        kind == (to_symbol ? cudaMemcpyDeviceToHost : cudaMemcpyHostToDevice))
        return cudaErrorInvalidMemcpyDirection;
    char *variable = (char *)base + offset;
    return to_symbol ? copy_1d(variable, other, size, kind, timing)
                     : copy_1d(other, variable, size, kind, timing);
}

cudaError_t api_cudaMemcpyToSymbol(const void *symbol, const void *source, size_t size,
                                   size_t offset, enum cudaMemcpyKind kind,
                                   cudaStream_t default_stream)
{
    return copy_symbol(symbol, offset, (void *)source, size, true, kind,
                       synchronous(default_stream));
}

cudaError_t api_cudaMemcpyToSymbolAsync(const void *symbol, const void *source, size_t size,
                                        size_t offset, enum cudaMemcpyKind kind,
                                        cudaStream_t stream)
{
    return copy_symbol(symbol, offset, (void *)source, size, true, kind, queued(stream));
}

cudaError_t api_cudaMemcpyFromSymbol(void *target, const void *symbol, size_t size, size_t offset,
                                     enum cudaMemcpyKind kind, cudaStream_t default_stream)
{
    return copy_symbol(symbol, offset, target, size, false, kind, synchronous(default_stream));
}

cudaError_t api_cudaMemcpyFromSymbolAsync(void *target, const void *symbol, size_t size,
                                          size_t offset, enum cudaMemcpyKind kind,
                                          cudaStream_t stream)
{
    return copy_symbol(symbol, offset, target, size, false, kind, queued(stream));
}
