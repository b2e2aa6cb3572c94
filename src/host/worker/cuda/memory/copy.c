#include "host/worker/cuda/memory/copy.h"

#include "generated/handlers.h"
#include "host/worker/core/session.h"
#include "host/worker/cuda/memory/arena.h"
#include "host/worker/cuda/memory/guest_memory.h"
#include "host/worker/cuda/streams/event.h"
#include "host/worker/cuda/streams/ordering.h"
#include "host/worker/cuda/streams/stream.h"

CUresult copy_rows(const struct rows *target, const struct rows *source, CUstream stream)
{
    if (source->height == 1)
        return backend.cuMemcpyAsync(target->address, source->address, source->width, stream);
    CUDA_MEMCPY2D copy = {
        .srcMemoryType = CU_MEMORYTYPE_UNIFIED,
        .srcDevice = source->address,
        .srcPitch = source->pitch,
        .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
        .dstDevice = target->address,
        .dstPitch = target->pitch,
        .WidthInBytes = source->width,
        .Height = source->height,
    };
    return backend.cuMemcpy2DAsync_v2(&copy, stream);
}

/* The start of every command that names the guest's rows. */
static CUresult prepare(uint32_t stream_id, const struct rows *rows, CUstream *stream)
{
    return rows_are_guests(rows) ? stream_for_work(stream_id, stream) : CUDA_ERROR_INVALID_VALUE;
}

static CUresult prepare_in_turn(uint32_t stream_id, const struct rows *rows, CUstream *stream)
{
    return rows_are_guests(rows) ? stream_pass_gate(stream_id, stream) : CUDA_ERROR_INVALID_VALUE;
}

CUresult handle_copy(struct call *call, const struct copy_request *request)
{
    (void)call;
    const struct rows *source = &request->source;
    struct rows target = {request->target, request->target_pitch, source->width, source->height};
    if (!rows_are_guests(&target))
        return CUDA_ERROR_INVALID_VALUE;
    CUstream stream;
    /* Transfers to and from the host have engines of their own, so they need no turn. */
    CUresult status = arena_is_pinned(source->address, 1) || arena_is_pinned(target.address, 1)
                          ? prepare(request->stream, source, &stream)
                          : prepare_in_turn(request->stream, source, &stream);
    return status == CUDA_SUCCESS ? copy_rows(&target, source, stream) : status;
}

static CUresult fill_rows(const struct rows *rows, uint32_t element_size, uint32_t value,
                          CUstream stream)
{
    uint64_t at = rows->address, pitch = rows->pitch, height = rows->height;
    uint64_t count = rows->width / element_size;
    if (element_size == 1)
        return height == 1 ? backend.cuMemsetD8Async(at, value, count, stream)
                           : backend.cuMemsetD2D8Async(at, pitch, value, count, height, stream);
    if (element_size == 2)
        return height == 1 ? backend.cuMemsetD16Async(at, value, count, stream)
                           : backend.cuMemsetD2D16Async(at, pitch, value, count, height, stream);
    return height == 1 ? backend.cuMemsetD32Async(at, value, count, stream)
                       : backend.cuMemsetD2D32Async(at, pitch, value, count, height, stream);
}

CUresult handle_fill(struct call *call, const struct fill_request *request)
{
    (void)call;
    uint32_t element_size = request->element_size;
    if (element_size != 1 && element_size != 2 && element_size != 4)
        return CUDA_ERROR_INVALID_VALUE;
    CUstream stream;
    CUresult status = prepare_in_turn(request->stream, &request->target, &stream);
    return status == CUDA_SUCCESS
               ? fill_rows(&request->target, element_size, request->value, stream)
               : status;
}

CUresult handle_upload_small(struct call *call, const struct upload_small_request *request)
{
    (void)call;
    /* A graph would keep a pointer to the message. */
    if (request->data.size > LARGEST_SMALL_UPLOAD ||
        stream_is_capturing(handle_get(request->stream)))
        return CUDA_ERROR_INVALID_VALUE;
    struct rows target = rows_packed(request->target, request->data.size, 1);
    CUstream stream;
    CUresult status = prepare(request->stream, &target, &stream);
    return status == CUDA_SUCCESS
               ? backend.cuMemcpyHtoDAsync_v2(request->target, request->data.data,
                                              request->data.size, stream)
               : status;
}

static uint64_t bytes_on_the_wire(const struct rows *rows)
{
    return session.channel.flags & CHANNEL_PRIVATE_ARENA ? rows_size(rows) : 0;
}

static CUresult prepare_bulk(struct call *call, uint32_t stream_id, const struct rows *rows,
                             uint64_t slot, CUstream *stream)
{
    CUresult status = prepare(stream_id, rows, stream);
    return status == CUDA_SUCCESS ? arena_use_slot(call, slot, rows_size(rows)) : status;
}

CUresult handle_upload_bulk(struct call *call, const struct upload_bulk_request *request)
{
    const struct rows *target = &request->target;
    CUstream stream;
    CUresult status = prepare_bulk(call, request->stream, target, request->slot, &stream);
    if (status != CUDA_SUCCESS)
        return status;
    if (request->data.size != bytes_on_the_wire(target))
        return CUDA_ERROR_INVALID_VALUE;
    memcpy((void *)request->slot, request->data.data, request->data.size);
    struct rows slot = rows_packed(request->slot, target->width, target->height);
    status = copy_rows(target, &slot, stream);
    return status == CUDA_SUCCESS ? answer_when_done(call, stream, NULL) : status;
}

CUresult handle_download_bulk(struct call *call, const struct download_bulk_request *request,
                              struct download_bulk_reply *reply)
{
    (void)reply;
    const struct rows *source = &request->source;
    CUstream stream;
    CUresult status = prepare_bulk(call, request->stream, source, request->slot, &stream);
    if (status != CUDA_SUCCESS)
        return status;
    struct rows slot = rows_packed(request->slot, source->width, source->height);
    status = copy_rows(&slot, source, stream);
    struct bytes data = {(const void *)request->slot, bytes_on_the_wire(source)};
    return status == CUDA_SUCCESS ? answer_when_done(call, stream, &data) : status;
}

ORDERINGS({MESSAGE_COPY, .places = places_one}, {MESSAGE_FILL, .places = places_one},
          {MESSAGE_UPLOAD_SMALL, .places = places_by_size})
