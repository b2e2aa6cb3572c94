/*
 * Work that the guest does in stream order. Its host functions are host functions here too. Its
 * side of copies and fills of memory that it does not share is a transfer (transfer.h).
 * Graphs capture both like any other work.
 */
#include <pthread.h>

#include "generated/handlers.h"
#include "host/worker/core/console.h"
#include "host/worker/cuda/memory/copy.h"
#include "host/worker/cuda/memory/guest_memory.h"
#include "host/worker/cuda/tasks/graph_tasks.h"
#include "host/worker/cuda/tasks/staging.h"
#include "host/worker/cuda/tasks/task_request.h"

/* The device's rows are NULL for work within the guest's own memory. */
static CUresult queue_transfer(struct transfer_buffer *buffer, const struct transfer *transfer,
                               const struct rows *device, CUstream stream)
{
    if (!device)
        return transfer_queue(buffer, transfer, stream);
    struct rows staged = rows_packed((uintptr_t)buffer->memory, device->width, device->height);
    bool is_upload = transfer->is_upload;
    CUresult status = is_upload ? CUDA_SUCCESS : copy_rows(&staged, device, stream);
    if (status == CUDA_SUCCESS)
        status = transfer_queue(buffer, transfer, stream);
    return status == CUDA_SUCCESS && is_upload ? copy_rows(device, &staged, stream) : status;
}

static CUresult queue_pieces(struct call *call, struct stream *stream, struct transfer transfer,
                             const struct rows *device)
{
    struct transfer_buffer *buffer;
    CUresult status = staging_borrow(call, stream, &buffer);
    if (status == CUDA_SUCCESS && !device)
        return queue_transfer(buffer, &transfer, NULL, stream->driver);
    while (status == CUDA_SUCCESS && transfer.offset < rows_size(device)) {
        struct rows piece = rows_piece(device, transfer.offset, STAGING_CAPACITY);
        transfer.size = rows_size(&piece);
        status = queue_transfer(buffer, &transfer, &piece, stream->driver);
        transfer.offset += transfer.size;
    }
    return status;
}

/* The task is NULL outside a capture. It is noted first, as the guest counts even refused ones. */
static CUresult begin_task(uint32_t stream_id, uint32_t id, struct captured_task **task,
                           CUstream *driver)
{
    const struct stream *stream = handle_get(stream_id);
    *task = NULL;
    CUresult status = stream_is_capturing(stream) ? task_set_add(stream, id, task) : CUDA_SUCCESS;
    return status == CUDA_SUCCESS ? stream_for_work(stream_id, driver) : status;
}

static CUresult need_mirror(struct call *call, struct captured_task *task,
                            const struct transfer *transfer)
{
    if (!task->mirror)
        return mirror_take(call, transfer, &task->mirror);
    const struct transfer *held = &task->mirror->buffer.replayed;
    bool same = held->size == transfer->size && held->is_upload == transfer->is_upload;
    return same ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult queue_or_capture(struct call *call, uint32_t stream_id, struct transfer transfer,
                                 const struct rows *device)
{
    struct captured_task *task;
    CUstream driver;
    CUresult status = begin_task(stream_id, transfer.task, &task, &driver);
    if (status != CUDA_SUCCESS)
        return status;
    if (device && !rows_are_guests(device))
        return CUDA_ERROR_INVALID_VALUE;
    if (!task)
        return queue_pieces(call, handle_get(stream_id), transfer, device);

    transfer.size = device ? rows_size(device) : 0;
    status = need_mirror(call, task, &transfer);
    streams_of(call->context)->captured.has_overflowed |= status == CUDA_ERROR_OUT_OF_MEMORY;
    return status == CUDA_SUCCESS ? queue_transfer(&task->mirror->buffer, &transfer, device, driver)
                                  : status;
}

static CUresult transfer_in_order(struct call *call, uint32_t stream_id, struct transfer transfer,
                                  const struct rows *device)
{
    CUresult status = queue_or_capture(call, stream_id, transfer, device);
    /* Some pieces may have gone in before a failure. */
    stream_note_wait(handle_get(stream_id));
    return status;
}

CUresult handle_upload_ordered(struct call *call, const struct upload_ordered_request *request)
{
    return transfer_in_order(call, request->stream,
                             (struct transfer){.task = request->task, .is_upload = true},
                             &request->target);
}

CUresult handle_download_ordered(struct call *call, const struct download_ordered_request *request)
{
    return transfer_in_order(call, request->stream, (struct transfer){.task = request->task},
                             &request->source);
}

CUresult handle_host_write(struct call *call, const struct host_write_request *request)
{
    return transfer_in_order(call, request->stream,
                             (struct transfer){.task = request->task, .is_upload = true}, NULL);
}

/* The guest runs one at a time for each device, which CUDA does not promise to do. */
static void run_host_function(void *device_and_task)
{
    static pthread_mutex_t turns[MOST_DEVICES];
    pthread_mutex_t *turn = &turns[(uintptr_t)device_and_task >> 32];
    pthread_mutex_lock(turn);
    console_forward();
    meters_guest_wait_began();
    ask_guest((uint32_t)(uintptr_t)device_and_task, 0, 0, NULL);
    meters_guest_wait_ended();
    pthread_mutex_unlock(turn);
}

CUresult handle_host_function(struct call *call, const struct host_function_request *request)
{
    streams_of(call->context)->has_host_functions = true;
    CUstream stream;
    struct captured_task *captured;
    CUresult status = begin_task(request->stream, request->task, &captured, &stream);
    void *task = (void *)((uintptr_t)call->context->device << 32 | request->task);
    if (status == CUDA_SUCCESS)
        status = backend.cuLaunchHostFunc(stream, run_host_function, task);
    stream_note_wait(handle_get(request->stream));
    return status;
}
