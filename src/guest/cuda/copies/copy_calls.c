#include "guest/cuda/copies/copy_calls.h"

#include "guest/core/capture.h"
#include "guest/core/report.h"
#include "guest/cuda/copies/copy.h"
#include "guest/cuda/entry.h"
#include "guest/cuda/memory/memory.h"
#include "guest/cuda/streams/stream_calls.h"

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
    struct stream *found;
    if (status == CUDA_SUCCESS)
        status = stream_find_uncaptured(stream, &found);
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
    return status == CUDA_SUCCESS ? stream_wait(stream) : status;
}

static CUresult check_type(CUmemorytype type)
{
    if (type == CU_MEMORYTYPE_ARRAY) {
        report_unsupported("a CUDA array");
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    return type >= HOST && type <= UNIFIED ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

/* Where a volume starts settles whether its slices are ordinary memory, or must be pinned. */
static CUmemorytype type_of_slice(uint64_t start, uint64_t offset, CUmemorytype type)
{
    if (!offset || type == MEMORY_TYPE_PAGEABLE)
        return type;
    if (memory_classify(start, 1, type) == SPACE_PAGEABLE)
        return MEMORY_TYPE_PAGEABLE;
    return memory_classify(start + offset, 1, type) == SPACE_PAGEABLE ? DEVICE : type;
}

static struct copy slice_of(const CUDA_MEMCPY3D *c, size_t z)
{
    uint64_t target = c->dstMemoryType == HOST ? (uintptr_t)c->dstHost : c->dstDevice;
    uint64_t source = c->srcMemoryType == HOST ? (uintptr_t)c->srcHost : c->srcDevice;
    /* With no pitch, each row follows the last. */
    uint64_t target_pitch = c->dstPitch ? c->dstPitch : c->dstXInBytes + c->WidthInBytes;
    uint64_t source_pitch = c->srcPitch ? c->srcPitch : c->srcXInBytes + c->WidthInBytes;
    uint64_t to = ((c->dstZ + z) * c->dstHeight + c->dstY) * target_pitch + c->dstXInBytes;
    uint64_t from = ((c->srcZ + z) * c->srcHeight + c->srcY) * source_pitch + c->srcXInBytes;
    return (struct copy){
        {target + to, target_pitch, c->WidthInBytes, c->Height},
        {source + from, source_pitch, c->WidthInBytes, c->Height},
        type_of_slice(target, to, c->dstMemoryType),
        type_of_slice(source, from, c->srcMemoryType),
    };
}

static bool fits_pitch(size_t x, size_t width, size_t pitch)
{
    return !pitch || range_within(x, width, 0, pitch);
}

/* A single slice needs no height. */
static bool fits_slice(const CUDA_MEMCPY3D *c, size_t y, size_t height)
{
    return (c->Depth == 1 && !height) || range_within(y, c->Height, 0, height);
}

static CUresult check_shape(const CUDA_MEMCPY3D *c)
{
    CUresult status = c ? check_type(c->dstMemoryType) : CUDA_ERROR_INVALID_VALUE;
    if (status == CUDA_SUCCESS)
        status = check_type(c->srcMemoryType);
    if (status != CUDA_SUCCESS)
        return status;
    if (!c->Depth || !fits_slice(c, c->dstY, c->dstHeight) || !fits_slice(c, c->srcY, c->srcHeight))
        return CUDA_ERROR_INVALID_VALUE;
    if (!fits_pitch(c->dstXInBytes, c->WidthInBytes, c->dstPitch) ||
        !fits_pitch(c->srcXInBytes, c->WidthInBytes, c->srcPitch))
        return CUDA_ERROR_INVALID_VALUE;
    return CUDA_SUCCESS;
}

static CUresult check_3d(const CUDA_MEMCPY3D *c)
{
    CUresult status = check_shape(c);
    for (size_t z = 0; status == CUDA_SUCCESS && z < c->Depth; z++) {
        struct copy slice = slice_of(c, z);
        status = copy_is_valid(&slice) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    }
    return status;
}

static CUresult submit_slices(const CUDA_MEMCPY3D *c, CUstream stream, bool synchronous)
{
    CUresult status = CUDA_SUCCESS;
    for (size_t z = 0; status == CUDA_SUCCESS && z < c->Depth; z++) {
        struct copy slice = slice_of(c, z);
        status = copy_submit(&slice, stream, synchronous);
    }
    return status;
}

static void settle_end(CUmemorytype *type, const void *host, CUdeviceptr *address)
{
    uint64_t start = *type == HOST ? (uintptr_t)host : *address;
    if (memory_classify(start, 1, *type) == SPACE_PAGEABLE) {
        *type = MEMORY_TYPE_PAGEABLE;
        *address = start;
    }
}

CUresult copy_settle_3d(CUDA_MEMCPY3D *c)
{
    CUresult status = check_3d(c);
    if (status == CUDA_SUCCESS) {
        settle_end(&c->dstMemoryType, c->dstHost, &c->dstDevice);
        settle_end(&c->srcMemoryType, c->srcHost, &c->srcDevice);
    }
    return status;
}

CUresult copy_queue_settled_3d(const CUDA_MEMCPY3D *c, CUstream stream)
{
    return submit_slices(c, stream, false);
}

/* A copy that is refused must not have begun. */
static CUresult copy_3d(const CUDA_MEMCPY3D *c, CUstream stream, bool synchronous)
{
    if (!c)
        return CUDA_ERROR_INVALID_VALUE;
    struct stream *found;
    CUresult status = stream_find_capturable(stream, &found);
    if (status != CUDA_SUCCESS || !c->WidthInBytes || !c->Height || !c->Depth)
        return status;
    status = c->Depth > 1 ? check_3d(c) : check_shape(c);
    return status == CUDA_SUCCESS ? submit_slices(c, stream, synchronous) : status;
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
