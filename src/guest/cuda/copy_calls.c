/* The driver's copy functions, each put in the one form that copy.c takes. */
#include "guest/cuda/copy.h"
#include "guest/cuda/entry.h"
#include "guest/cuda/report.h"

#define HOST CU_MEMORYTYPE_HOST
#define DEVICE CU_MEMORYTYPE_DEVICE
#define UNIFIED CU_MEMORYTYPE_UNIFIED

static CUresult copy_1d(uint64_t target, CUmemorytype target_type, uint64_t source,
                        CUmemorytype source_type, size_t size, CUstream stream, bool synchronous)
{
    struct copy copy = {rows_packed(target, size, 1), rows_packed(source, size, 1), target_type,
                        source_type};
    return copy_submit(&copy, stream, synchronous);
}

CUresult api_cuMemcpy(CUdeviceptr target, CUdeviceptr source, size_t size, CUstream stream)
{
    return copy_1d(target, UNIFIED, source, UNIFIED, size, stream, true);
}

CUresult api_cuMemcpyAsync(CUdeviceptr target, CUdeviceptr source, size_t size, CUstream stream)
{
    return copy_1d(target, UNIFIED, source, UNIFIED, size, stream, false);
}

CUresult api_cuMemcpyHtoD_v2(CUdeviceptr target, const void *source, size_t size, CUstream stream)
{
    return copy_1d(target, DEVICE, (uintptr_t)source, HOST, size, stream, true);
}

CUresult api_cuMemcpyHtoDAsync_v2(CUdeviceptr target, const void *source, size_t size,
                                  CUstream stream)
{
    return copy_1d(target, DEVICE, (uintptr_t)source, HOST, size, stream, false);
}

CUresult api_cuMemcpyDtoH_v2(void *target, CUdeviceptr source, size_t size, CUstream stream)
{
    return copy_1d((uintptr_t)target, HOST, source, DEVICE, size, stream, true);
}

CUresult api_cuMemcpyDtoHAsync_v2(void *target, CUdeviceptr source, size_t size, CUstream stream)
{
    return copy_1d((uintptr_t)target, HOST, source, DEVICE, size, stream, false);
}

CUresult api_cuMemcpyDtoD_v2(CUdeviceptr target, CUdeviceptr source, size_t size, CUstream stream)
{
    return copy_1d(target, DEVICE, source, DEVICE, size, stream, true);
}

CUresult api_cuMemcpyDtoDAsync_v2(CUdeviceptr target, CUdeviceptr source, size_t size,
                                  CUstream stream)
{
    return copy_1d(target, DEVICE, source, DEVICE, size, stream, false);
}

CUresult api_cuMemcpyPeerAsync(CUdeviceptr target, CUcontext target_context, CUdeviceptr source,
                               CUcontext source_context, size_t size, CUstream stream)
{
    struct context *context;
    CUresult status = context_find(target_context, &context);
    if (status == CUDA_SUCCESS)
        status = context_find(source_context, &context);
    return status == CUDA_SUCCESS ? api_cuMemcpyDtoDAsync_v2(target, source, size, stream) : status;
}

CUresult api_cuMemcpyPeer(CUdeviceptr target, CUcontext target_context, CUdeviceptr source,
                          CUcontext source_context, size_t size, CUstream stream)
{
    /* It is ordered against both contexts' work, before it and after it. */
    CUresult status = contexts_drain_all();
    if (status == CUDA_SUCCESS)
        status =
            api_cuMemcpyPeerAsync(target, target_context, source, source_context, size, stream);
    return status == CUDA_SUCCESS ? api_cuStreamSynchronize(stream) : status;
}

static CUresult check_type(CUmemorytype type)
{
    if (type == CU_MEMORYTYPE_ARRAY) {
        report_unsupported("a CUDA array");
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    return type >= HOST && type <= UNIFIED ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

/* One slice after another. */
static CUresult copy_3d(const CUDA_MEMCPY3D *c, CUstream stream, bool synchronous)
{
    CUresult status = c ? check_type(c->dstMemoryType) : CUDA_ERROR_INVALID_VALUE;
    if (status == CUDA_SUCCESS)
        status = check_type(c->srcMemoryType);
    if (status != CUDA_SUCCESS)
        return status;
    if (c->Depth > 1 && (c->dstHeight < c->Height || c->srcHeight < c->Height))
        return CUDA_ERROR_INVALID_VALUE;
    uint64_t target = c->dstMemoryType == HOST ? (uintptr_t)c->dstHost : c->dstDevice;
    uint64_t source = c->srcMemoryType == HOST ? (uintptr_t)c->srcHost : c->srcDevice;
    for (size_t z = 0; z < c->Depth && status == CUDA_SUCCESS; z++) {
        uint64_t target_row = (c->dstZ + z) * c->dstHeight + c->dstY;
        uint64_t source_row = (c->srcZ + z) * c->srcHeight + c->srcY;
        struct copy copy = {
            {target + target_row * c->dstPitch + c->dstXInBytes, c->dstPitch, c->WidthInBytes,
             c->Height},
            {source + source_row * c->srcPitch + c->srcXInBytes, c->srcPitch, c->WidthInBytes,
             c->Height},
            c->dstMemoryType,
            c->srcMemoryType,
        };
        status = copy_submit(&copy, stream, synchronous);
    }
    return status;
}

CUresult api_cuMemcpy3D_v2(const CUDA_MEMCPY3D *copy, CUstream stream)
{
    return copy_3d(copy, stream, true);
}

CUresult api_cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D *copy, CUstream stream)
{
    return copy_3d(copy, stream, false);
}

static CUresult copy_2d(const CUDA_MEMCPY2D *c, CUstream stream, bool synchronous)
{
    if (!c)
        return CUDA_ERROR_INVALID_VALUE;
    CUDA_MEMCPY3D copy = {
        .srcXInBytes = c->srcXInBytes,
        .srcY = c->srcY,
        .srcMemoryType = c->srcMemoryType,
        .srcHost = c->srcHost,
        .srcDevice = c->srcDevice,
        .srcPitch = c->srcPitch,
        .dstXInBytes = c->dstXInBytes,
        .dstY = c->dstY,
        .dstMemoryType = c->dstMemoryType,
        .dstHost = c->dstHost,
        .dstDevice = c->dstDevice,
        .dstPitch = c->dstPitch,
        .WidthInBytes = c->WidthInBytes,
        .Height = c->Height,
        .Depth = 1,
    };
    return copy_3d(&copy, stream, synchronous);
}

CUresult api_cuMemcpy2D_v2(const CUDA_MEMCPY2D *copy, CUstream stream)
{
    return copy_2d(copy, stream, true);
}

CUresult api_cuMemcpy2DUnaligned_v2(const CUDA_MEMCPY2D *copy, CUstream stream)
{
    return copy_2d(copy, stream, true);
}

CUresult api_cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D *copy, CUstream stream)
{
    return copy_2d(copy, stream, false);
}
