#include "host/worker/task.h"

#include <pthread.h>
#include <stdlib.h>

#include "channel/channel.h"
#include "generated/handlers.h"
#include "host/worker/console.h"
#include "host/worker/copy.h"
#include "host/worker/meter.h"
#include "host/worker/question.h"
#include "host/worker/staging.h"

/* A graph replays a captured copy, so its dock holds all the bytes, and lasts. */
struct mirror {
    struct range key; /* the task's id */
    struct dock dock;
    struct charge charge;
};

/* The device's rows are NULL for work within the guest's own memory. */
static CUresult queue_transfer(struct dock *dock, const struct transfer *transfer,
                               const struct rows *device, CUstream stream)
{
    if (!device)
        return dock_stop(dock, transfer, stream);
    struct rows staged = rows_packed((uintptr_t)dock->memory, device->width, device->height);
    bool is_upload = transfer->is_upload;
    CUresult status = is_upload ? CUDA_SUCCESS : copy_rows(&staged, device, stream);
    if (status == CUDA_SUCCESS)
        status = dock_stop(dock, transfer, stream);
    return status == CUDA_SUCCESS && is_upload ? copy_rows(device, &staged, stream) : status;
}

static CUresult queue_pieces(struct call *call, struct stream *stream, struct transfer transfer,
                             const struct rows *device)
{
    struct dock *dock;
    CUresult status = staging_borrow(call, stream, &dock);
    if (status == CUDA_SUCCESS && !device)
        return queue_transfer(dock, &transfer, NULL, stream->driver);
    while (status == CUDA_SUCCESS && transfer.offset < rows_size(device)) {
        struct rows piece = rows_piece(device, transfer.offset, STAGING_CAPACITY);
        transfer.size = rows_size(&piece);
        status = queue_transfer(dock, &transfer, &piece, stream->driver);
        transfer.offset += transfer.size;
    }
    return status;
}

/* The guest names a copy that it captures again by the same id, so mirrors do not pile up. */
static CUresult find_mirror(struct call *call, const struct transfer *transfer,
                            struct mirror **found)
{
    struct context *context = call->context;
    struct mirror *mirror = (struct mirror *)range_map_at(&context->mirrors, transfer->task);
    if (mirror) {
        *found = mirror;
        const struct transfer *held = &mirror->dock.replayed;
        bool same = held->size == transfer->size && held->is_upload == transfer->is_upload;
        return same ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    }
    mirror = malloc(sizeof *mirror);
    if (!mirror)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *mirror = (struct mirror){.key = {.start = transfer->task, .size = 1}};
    CUresult status = charge_set(call, &mirror->charge, max_u64(transfer->size, CHANNEL_PAGE));
    if (status == CUDA_SUCCESS)
        status = dock_open(&mirror->dock, transfer->size, transfer);
    if (status != CUDA_SUCCESS) {
        charge_force(&mirror->charge, 0);
        free(mirror);
        return status;
    }
    range_map_insert(&context->mirrors, &mirror->key);
    *found = mirror;
    return CUDA_SUCCESS;
}

static CUresult transfer_in_order(struct call *call, uint32_t stream_id, struct transfer transfer,
                                  const struct rows *device)
{
    if (device && !rows_are_guests(device))
        return CUDA_ERROR_INVALID_VALUE;
    CUstream driver;
    CUresult status = stream_for_work(stream_id, &driver);
    if (status != CUDA_SUCCESS)
        return status;
    struct stream *stream = handle_get(stream_id);
    if (!stream_is_capturing(stream))
        return queue_pieces(call, stream, transfer, device);

    transfer.size = device ? rows_size(device) : 0;
    struct mirror *mirror;
    status = find_mirror(call, &transfer, &mirror);
    call->context->capture_overflowed |= status == CUDA_ERROR_OUT_OF_MEMORY;
    return status == CUDA_SUCCESS ? queue_transfer(&mirror->dock, &transfer, device, driver)
                                  : status;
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
    call->context->has_host_functions = true;
    CUstream stream;
    CUresult status = stream_for_work(request->stream, &stream);
    void *task = (void *)((uintptr_t)call->context->device << 32 | request->task);
    return status == CUDA_SUCCESS ? backend.cuLaunchHostFunc(stream, run_host_function, task)
                                  : status;
}

void tasks_expect_graph(const struct context *context)
{
    if (context->mirrors.root)
        courier_expect_graph(context->meter);
}

void tasks_close(struct context *context)
{
    for (struct range *key; (key = range_map_next(&context->mirrors, 0));) {
        struct mirror *mirror = (struct mirror *)key;
        range_map_remove(&context->mirrors, key);
        dock_close(&mirror->dock);
        charge_force(&mirror->charge, 0);
        free(mirror);
    }
}
