/* The driver's memset functions. */
#include "generated/remote.h"
#include "guest/core/capture.h"
#include "guest/core/order.h"
#include "guest/cuda/entry.h"
#include "guest/cuda/memory/memory.h"
#include "guest/cuda/memory/pointer.h"
#include "guest/cuda/streams/host_tasks.h"
#include "guest/cuda/streams/stream_calls.h"

struct pattern {
    uint32_t value, size;
};

/* The width counts elements. As a rule, even a synchronous fill waits only for host memory. */
static CUresult fill(struct rows rows, struct pattern pattern, CUstream handle, bool synchronous)
{
    struct stream *stream;
    CUresult status = stream_find_capturable(handle, &stream);
    if (status != CUDA_SUCCESS || !rows.width || !rows.height)
        return status;
    enum space space = memory_classify_fill(&rows, pattern.size);
    if (space == SPACE_INVALID || memory_is_foreign_variable(rows.address, stream->object.context))
        return CUDA_ERROR_INVALID_VALUE;

    if (synchronous && space == SPACE_DEVICE)
        synchronous =
            !stream->capture && pointer_always_synchronizes(rows.address, stream->object.context);
    status = order_submit(handle, WORK_OBSERVABLE, &stream);
    if (status == CUDA_SUCCESS && space == SPACE_PRIVATE)
        status = task_queue(
            stream,
            (struct task){.target = rows, .fill_value = pattern.value, .fill_size = pattern.size},
            NULL);
    else if (status == CUDA_SUCCESS)
        status = remote_fill(
            &(struct fill_request){stream->object.id, rows, pattern.size, pattern.value});
    return status == CUDA_SUCCESS && synchronous ? stream_wait(handle) : status;
}

CUresult api_cuMemsetD8_v2(CUdeviceptr target, unsigned char value, size_t count, CUstream stream)
{
    return fill(rows_packed(target, count, 1), (struct pattern){value, 1}, stream, true);
}

CUresult api_cuMemsetD2D8_v2(CUdeviceptr target, size_t pitch, unsigned char value, size_t width,
                             size_t height, CUstream stream)
{
    return fill((struct rows){target, pitch, width, height}, (struct pattern){value, 1}, stream,
                true);
}

CUresult api_cuMemsetD8Async(CUdeviceptr target, unsigned char value, size_t count, CUstream stream)
{
    return fill(rows_packed(target, count, 1), (struct pattern){value, 1}, stream, false);
}

CUresult api_cuMemsetD2D8Async(CUdeviceptr target, size_t pitch, unsigned char value, size_t width,
                               size_t height, CUstream stream)
{
    return fill((struct rows){target, pitch, width, height}, (struct pattern){value, 1}, stream,
                false);
}

CUresult api_cuMemsetD16_v2(CUdeviceptr target, unsigned short value, size_t count, CUstream stream)
{
    return fill(rows_packed(target, count, 1), (struct pattern){value, 2}, stream, true);
}

CUresult api_cuMemsetD2D16_v2(CUdeviceptr target, size_t pitch, unsigned short value, size_t width,
                              size_t height, CUstream stream)
{
    return fill((struct rows){target, pitch, width, height}, (struct pattern){value, 2}, stream,
                true);
}

CUresult api_cuMemsetD16Async(CUdeviceptr target, unsigned short value, size_t count,
                              CUstream stream)
{
    return fill(rows_packed(target, count, 1), (struct pattern){value, 2}, stream, false);
}

CUresult api_cuMemsetD2D16Async(CUdeviceptr target, size_t pitch, unsigned short value,
                                size_t width, size_t height, CUstream stream)
{
    return fill((struct rows){target, pitch, width, height}, (struct pattern){value, 2}, stream,
                false);
}

CUresult api_cuMemsetD32_v2(CUdeviceptr target, unsigned value, size_t count, CUstream stream)
{
    return fill(rows_packed(target, count, 1), (struct pattern){value, 4}, stream, true);
}

CUresult api_cuMemsetD2D32_v2(CUdeviceptr target, size_t pitch, unsigned value, size_t width,
                              size_t height, CUstream stream)
{
    return fill((struct rows){target, pitch, width, height}, (struct pattern){value, 4}, stream,
                true);
}

CUresult api_cuMemsetD32Async(CUdeviceptr target, unsigned value, size_t count, CUstream stream)
{
    return fill(rows_packed(target, count, 1), (struct pattern){value, 4}, stream, false);
}

CUresult api_cuMemsetD2D32Async(CUdeviceptr target, size_t pitch, unsigned value, size_t width,
                                size_t height, CUstream stream)
{
    return fill((struct rows){target, pitch, width, height}, (struct pattern){value, 4}, stream,
                false);
}
