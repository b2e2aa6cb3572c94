#include "guest/cuda/copies/copy.h"

#include "generated/remote.h"
#include "guest/core/capture.h"
#include "guest/core/order.h"
#include "guest/cuda/copies/bulk_copy.h"
#include "guest/cuda/entry.h"
#include "guest/cuda/memory/memory.h"
#include "guest/cuda/memory/pointer.h"
#include "guest/cuda/streams/host_tasks.h"
#include "guest/cuda/streams/stream_calls.h"

static CUresult copy_in_worker(const struct copy *copy, CUstream handle)
{
    struct stream *stream;
    CUresult status = order_submit(handle, WORK_OBSERVABLE, &stream);
    if (status != CUDA_SUCCESS)
        return status;
    return remote_copy(&(struct copy_request){stream->object.id, copy->source, copy->target.address,
                                              copy->target.pitch});
}

static CUresult copy_as_task(struct task task, const struct rows *device, CUstream handle)
{
    struct stream *stream;
    CUresult status = order_submit(handle, WORK_OBSERVABLE, &stream);
    return status == CUDA_SUCCESS ? task_queue(stream, task, device) : status;
}

static CUresult upload_small(const struct copy *copy, CUstream handle)
{
    struct stream *stream;
    CUresult status = order_submit(handle, WORK_HIDDEN, &stream);
    if (status != CUDA_SUCCESS)
        return status;
    struct bytes data = {(const void *)copy->source.address, copy->source.width};
    return remote_upload_small(
        &(struct upload_small_request){stream->object.id, copy->target.address, data});
}

static CUresult upload(const struct copy *copy, enum space source, const struct stream *stream)
{
    CUstream handle = stream->object.handle;
    /* Pinned bytes must be read in stream order, unless nothing ahead of them could change them. */
    bool may_take_now = !stream->capture && (source == SPACE_PAGEABLE || order_is_quiet(stream));
    if (may_take_now && copy->source.height == 1 && copy->source.width <= LARGEST_SMALL_UPLOAD)
        return upload_small(copy, handle);
    if (source == SPACE_SHARED)
        return copy_in_worker(copy, handle);
    if (may_take_now)
        return bulk_copy(handle, &copy->target, &copy->source, true);
    return copy_as_task((struct task){.source = copy->source}, &copy->target, handle);
}

static CUresult download(const struct copy *copy, enum space target, const struct stream *stream,
                         bool synchronous)
{
    CUstream handle = stream->object.handle;
    if (target == SPACE_SHARED)
        return copy_in_worker(copy, handle);
    if (stream->capture || (target == SPACE_PRIVATE && !synchronous))
        return copy_as_task((struct task){.target = copy->target}, &copy->source, handle);
    return bulk_copy(handle, &copy->source, &copy->target, false);
}

static CUresult copy_within_host(const struct copy *copy, const struct stream *stream)
{
    CUstream handle = stream->object.handle;
    if (stream->capture)
        return copy_as_task((struct task){.source = copy->source, .target = copy->target}, NULL,
                            handle);
    CUresult status = stream_wait(handle);
    if (status != CUDA_SUCCESS)
        return status;
    session_unlock();
    rows_copy(&copy->target, &copy->source);
    session_lock();
    return CUDA_SUCCESS;
}

static enum space classify(const struct rows *rows, CUmemorytype type)
{
    uint64_t extent = rows_extent(rows);
    if (extent && type == MEMORY_TYPE_PAGEABLE)
        return SPACE_PAGEABLE;
    return extent ? memory_classify(rows->address, extent, type) : SPACE_INVALID;
}

static CUresult route(const struct copy *copy, enum space target, enum space source,
                      CUstream handle, bool synchronous)
{
    struct stream *stream;
    CUresult status = stream_find(handle, &stream);
    if (status != CUDA_SUCCESS)
        return status;
    if (target == SPACE_DEVICE)
        return source == SPACE_DEVICE ? copy_in_worker(copy, handle) : upload(copy, source, stream);
    return source == SPACE_DEVICE ? download(copy, target, stream, synchronous)
                                  : copy_within_host(copy, stream);
}

bool copy_is_valid(const struct copy *copy)
{
    return classify(&copy->target, copy->target_type) != SPACE_INVALID &&
           classify(&copy->source, copy->source_type) != SPACE_INVALID;
}

CUresult copy_submit(const struct copy *copy, CUstream stream, bool synchronous)
{
    struct stream *found;
    CUresult status = stream_find_capturable(stream, &found);
    if (status != CUDA_SUCCESS || !copy->source.width || !copy->source.height)
        return status;
    enum space target = classify(&copy->target, copy->target_type);
    enum space source = classify(&copy->source, copy->source_type);
    if (target == SPACE_INVALID || source == SPACE_INVALID)
        return CUDA_ERROR_INVALID_VALUE;
    if (synchronous && target == SPACE_DEVICE && source == SPACE_DEVICE)
        synchronous = !found->capture &&
                      (pointer_always_synchronizes(copy->target.address, found->object.context) ||
                       pointer_always_synchronizes(copy->source.address, found->object.context));
    if (!synchronous)
        return route(copy, target, source, stream, false);

    status = capture_check_stream_wait(found);
    /* Earlier work may still be writing the bytes that an upload takes. */
    if (status == CUDA_SUCCESS && source != SPACE_DEVICE && source != SPACE_SHARED &&
        !order_is_quiet(found))
        status = order_synchronize(found);
    if (status == CUDA_SUCCESS)
        status = route(copy, target, source, stream, true);
    return status == CUDA_SUCCESS ? stream_wait(stream) : status;
}
