#include "host/worker/task.h"

#include <pthread.h>
#include <stdlib.h>

#include "channel/frame.h"
#include "generated/handlers.h"
#include "host/worker/copy.h"
#include "host/worker/gate.h"
#include "host/worker/outbox.h"
#include "host/worker/session.h"
#include "host/worker/staging.h"

/* One run of a task's bytes, between the guest and pinned memory here. */
struct transfer {
    struct range key; /* the task's id, while it is one of the context's mirrors */
    uint32_t task;
    bool is_upload;
    bool is_mirror; /* a graph replays it, so it holds the whole copy and lasts */
    uint64_t offset, size;
    uint8_t *memory;
    struct charge charge; /* a mirror's */
};

static struct bytes await_resume(struct inbox *inbox)
{
    struct channel *channel = &session.channel;
    struct reader reader = {0};
    struct backoff backoff = {0};
    for (;;) {
        uint32_t read = channel->urgent.position;
        enum inbox_result result = inbox_next(inbox, &channel->urgent, &reader.next, &reader.left);
        if (result != INBOX_EMPTY)
            break;
        if (read != channel->urgent.position)
            backoff_restart(&backoff);
        else if (!channel_pause(channel, &backoff))
            session_end(NULL);
    }
    uint16_t number;
    uint32_t tag;
    struct resume_request resume;
    read_header(&reader, &number, &tag);
    if (number != MESSAGE_RESUME || !decode_resume_request(&reader, &resume))
        session_refuse("the guest sent a malformed answer to a task");
    return resume.data;
}

/*
 * This thread reads the answer itself, from a ring of its own: the dispatcher may be stuck in a
 * driver whose queue is full behind this very task.
 */
static void ask_guest(const struct run_task_request *request, void *answer)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct inbox inbox;
    struct writer writer;
    write_header(&writer, MESSAGE_RUN_TASK, 0);
    encode_run_task_request(&writer, request);

    pthread_mutex_lock(&lock);
    outbox_send(&writer);
    outbox_drain();
    gate_host_function_began();
    struct bytes data = await_resume(&inbox);
    gate_host_function_ended();
    if (data.size != request->size)
        session_refuse("the guest answered a task with the wrong number of bytes");
    if (answer)
        memcpy(answer, data.data, data.size);
    pthread_mutex_unlock(&lock);
}

static void tell_guest(const struct downloaded_request *notice)
{
    struct writer writer;
    write_header(&writer, MESSAGE_DOWNLOADED, 0);
    encode_downloaded_request(&writer, notice);
    outbox_send(&writer);
    outbox_drain();
}

static void run_host_function(void *task)
{
    ask_guest(&(struct run_task_request){.task = (uintptr_t)task}, NULL);
}

static void run_transfer(void *argument)
{
    struct transfer *transfer = argument;
    for (uint64_t done = 0; done < transfer->size; done += LARGEST_PIECE) {
        uint64_t offset = transfer->offset + done;
        uint64_t size = min_u64(transfer->size - done, LARGEST_PIECE);
        uint8_t *memory = transfer->memory + done;
        if (transfer->is_upload)
            ask_guest(&(struct run_task_request){transfer->task, offset, size}, memory);
        else
            tell_guest(&(struct downloaded_request){transfer->task, offset, {memory, size}});
    }
    if (!transfer->is_mirror)
        free(transfer);
}

/* On success the stream owns the transfer. */
static CUresult queue_transfer(struct transfer *transfer, const struct rows *device,
                               CUstream stream, bool *handed_over)
{
    struct rows staged = rows_packed((uintptr_t)transfer->memory, device->width, device->height);
    bool is_upload = transfer->is_upload;
    CUresult status = is_upload ? CUDA_SUCCESS : copy_rows(&staged, device, stream);
    if (status == CUDA_SUCCESS)
        status = backend.cuLaunchHostFunc(stream, run_transfer, transfer);
    *handed_over = status == CUDA_SUCCESS;
    return status == CUDA_SUCCESS && is_upload ? copy_rows(device, &staged, stream) : status;
}

static CUresult queue_pieces(struct call *call, struct stream *stream, struct transfer model,
                             const struct rows *device)
{
    CUresult status = staging_borrow(call, stream, (void **)&model.memory);
    while (status == CUDA_SUCCESS && model.offset < rows_size(device)) {
        struct rows piece = rows_piece(device, model.offset, STAGING_SIZE);
        model.size = rows_size(&piece);
        struct transfer *transfer = malloc(sizeof *transfer);
        if (!transfer)
            return CUDA_ERROR_OUT_OF_MEMORY;
        *transfer = model;
        bool handed_over;
        status = queue_transfer(transfer, &piece, stream->driver, &handed_over);
        if (!handed_over)
            free(transfer);
        model.offset += model.size;
    }
    return status;
}

/* The guest names a copy that it captures again by the same id, so mirrors do not pile up. */
static CUresult find_mirror(struct call *call, struct transfer model, struct transfer **found)
{
    struct context *context = call->context;
    struct transfer *mirror = (struct transfer *)range_map_at(&context->mirrors, model.task);
    if (mirror) {
        *found = mirror;
        bool same = mirror->size == model.size && mirror->is_upload == model.is_upload;
        return same ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    }
    mirror = malloc(sizeof *mirror);
    if (!mirror)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *mirror = model;
    mirror->key = (struct range){.start = model.task, .size = 1};
    mirror->is_mirror = true;
    CUresult status = charge_set(call, &mirror->charge, model.size);
    if (status == CUDA_SUCCESS)
        status =
            backend.cuMemHostAlloc((void **)&mirror->memory, model.size, CU_MEMHOSTALLOC_PORTABLE);
    if (status != CUDA_SUCCESS) {
        charge_force(&mirror->charge, 0);
        free(mirror);
        return status;
    }
    range_map_insert(&context->mirrors, &mirror->key);
    *found = mirror;
    return CUDA_SUCCESS;
}

static CUresult copy_in_order(struct call *call, uint32_t stream_id, struct transfer model,
                              const struct rows *device)
{
    if (!rows_are_guests(device))
        return CUDA_ERROR_INVALID_VALUE;
    CUstream driver;
    CUresult status = stream_for_work(stream_id, &driver);
    if (status != CUDA_SUCCESS)
        return status;
    struct stream *stream = handle_get(stream_id);
    if (!stream_is_capturing(stream))
        return queue_pieces(call, stream, model, device);

    model.size = rows_size(device);
    struct transfer *mirror;
    status = find_mirror(call, model, &mirror);
    call->context->capture_overflowed |= status == CUDA_ERROR_OUT_OF_MEMORY;
    bool handed_over;
    return status == CUDA_SUCCESS ? queue_transfer(mirror, device, driver, &handed_over) : status;
}

CUresult handle_upload_ordered(struct call *call, const struct upload_ordered_request *request)
{
    return copy_in_order(call, request->stream,
                         (struct transfer){.task = request->task, .is_upload = true},
                         &request->target);
}

CUresult handle_download_ordered(struct call *call, const struct download_ordered_request *request)
{
    return copy_in_order(call, request->stream, (struct transfer){.task = request->task},
                         &request->source);
}

CUresult handle_host_function(struct call *call, const struct host_function_request *request)
{
    (void)call;
    CUstream stream;
    CUresult status = stream_for_work(request->stream, &stream);
    void *task = (void *)(uintptr_t)request->task;
    return status == CUDA_SUCCESS ? backend.cuLaunchHostFunc(stream, run_host_function, task)
                                  : status;
}

void tasks_close(struct context *context)
{
    for (struct range *key; (key = range_map_next(&context->mirrors, 0));) {
        range_map_remove(&context->mirrors, key);
        backend.cuMemFreeHost(((struct transfer *)key)->memory);
        charge_force(&((struct transfer *)key)->charge, 0);
        free(key);
    }
}
