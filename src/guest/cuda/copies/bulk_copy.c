#include "guest/cuda/copies/bulk_copy.h"

#include "base/range_map.h"
#include "generated/remote.h"
#include "guest/core/holds.h"
#include "guest/core/order.h"
#include "guest/core/session.h"

enum {
    MOST_IN_FLIGHT = 8,
    SLOT_ALIGNMENT = 256,
    /* AMD's processors copy slowly to a place just past the source's in its page, as malloc gives.
     */
    SLOT_SKEW = 2048,
};

/* Small enough to stay in a cache between the two sides' copies. */
#define USUAL_PIECE (768 * KIB)
#define FRAME_ALLOWANCE (4 * KIB)

static struct range_map slots;
static pthread_cond_t slot_freed = PTHREAD_COND_INITIALIZER;

struct piece {
    struct range slot;
    struct rows host;
    bool through_slot; /* or straight between the program's memory and the ring */
    const void *stream;
    uint64_t place;
    struct ticket ticket;
    struct download_bulk_reply reply;
};

struct pipeline {
    CUstream stream;
    const struct rows *device, *host;
    bool is_upload;
    uint64_t offset;
    uint64_t started, finished;
    struct piece *pieces;
};

static bool is_on_the_wire(void)
{
    return session.channel.flags & CHANNEL_PRIVATE_ARENA;
}

static void free_slot(struct piece *piece)
{
    range_map_remove(&slots, &piece->slot);
    pthread_cond_broadcast(&slot_freed);
}

static CUresult start_piece(struct pipeline *pipeline, struct piece *piece,
                            const struct rows *device)
{
    bool on_the_wire = is_on_the_wire();
    piece->through_slot = !on_the_wire || piece->host.height > 1;
    void *packed = (void *)(piece->through_slot ? piece->slot.start : piece->host.address);
    if (pipeline->is_upload && piece->through_slot) {
        session_unlock();
        rows_gather(&piece->host, packed);
        session_lock();
    }
    struct stream *stream;
    CUresult status = order_submit(pipeline->stream, WORK_OBSERVABLE, &stream);
    /* Another thread may have begun a capture while the lock was free. */
    if (status == CUDA_SUCCESS && stream->capture)
        status = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (status != CUDA_SUCCESS)
        return status;

    piece->stream = stream->object.handle;
    piece->place = stream->submitted;
    piece->reply.data = (struct bytes){packed, on_the_wire ? piece->slot.size : 0};
    uint32_t id = stream->object.id;
    if (pipeline->is_upload)
        start_upload_bulk(&piece->ticket, &(struct upload_bulk_request){
                                              id, *device, piece->slot.start, piece->reply.data});
    else
        start_download_bulk(&piece->ticket,
                            &(struct download_bulk_request){id, *device, piece->slot.start},
                            &piece->reply);
    return CUDA_SUCCESS;
}

static uint64_t piece_limit(const struct pipeline *pipeline)
{
    const struct channel *channel = &session.channel;
    uint64_t limit = min_u64(USUAL_PIECE, channel_bulk_size(channel) / MOST_IN_FLIGHT);
    if (pipeline->is_upload && is_on_the_wire())
        return min_u64(limit, channel->commands.size / 4 - FRAME_ALLOWANCE);
    return limit;
}

/* Nothing wakes a thread that waits for room in the ring, so it waits for a reply instead. */
static bool has_room(const struct pipeline *pipeline, uint64_t limit)
{
    uint64_t in_flight = pipeline->started - pipeline->finished;
    if (in_flight && pipeline->is_upload && is_on_the_wire() &&
        ring_writable(&session.channel.commands) < limit + FRAME_ALLOWANCE)
        return false;
    return in_flight < MOST_IN_FLIGHT;
}

/* CUDA_ERROR_NOT_READY if there is no room for another piece. */
static CUresult start_next(struct pipeline *pipeline)
{
    uint64_t limit = piece_limit(pipeline);
    if (!has_room(pipeline, limit))
        return CUDA_ERROR_NOT_READY;
    uint64_t bulk_size = channel_bulk_size(&session.channel);
    struct rows device = rows_piece(pipeline->device, pipeline->offset, limit);
    struct piece *piece = &pipeline->pieces[pipeline->started % MOST_IN_FLIGHT];
    piece->host = rows_piece(pipeline->host, pipeline->offset, limit);
    piece->slot.size = rows_size(&device);
    if (!range_map_place(&slots, &piece->slot, session.arena + SLOT_SKEW, bulk_size - SLOT_SKEW,
                         SLOT_ALIGNMENT))
        return CUDA_ERROR_NOT_READY;
    CUresult status = start_piece(pipeline, piece, &device);
    if (status != CUDA_SUCCESS) {
        free_slot(piece);
        return status;
    }
    pipeline->offset += piece->slot.size;
    pipeline->started++;
    return CUDA_SUCCESS;
}

static CUresult finish_oldest(struct pipeline *pipeline)
{
    struct piece *piece = &pipeline->pieces[pipeline->finished++ % MOST_IN_FLIGHT];
    session_unlock();
    CUresult status = pipeline->finished < pipeline->started
                          ? call_finish_in_pipeline(&piece->ticket)
                          : call_finish(&piece->ticket);
    if (status == CUDA_SUCCESS && !pipeline->is_upload && piece->through_slot)
        rows_scatter(&piece->host, (const void *)piece->slot.start);
    session_lock();
    free_slot(piece);
    struct stream *stream = object_find(piece->stream, HANDLE_STREAM);
    if (status == CUDA_SUCCESS && stream)
        order_settle(stream, piece->place);
    return status;
}

CUresult bulk_copy(CUstream stream, const struct rows *device, const struct rows *host,
                   bool is_upload)
{
    struct piece pieces[MOST_IN_FLIGHT];
    struct pipeline pipeline = {stream, device, host, is_upload, .pieces = pieces};
    /* A long copy must not hold other threads' slots while it waits behind earlier work. */
    struct stream *found;
    CUresult status = stream_find(stream, &found);
    if (status != CUDA_SUCCESS)
        return with_queued_failure(status);
    struct object *context = &found->object.context->object;
    object_hold(context);
    if (rows_size(device) > LARGEST_SMALL_UPLOAD && !order_is_quiet(found))
        status = order_synchronize(found);
    while (status == CUDA_SUCCESS && pipeline.offset < rows_size(device)) {
        status = start_next(&pipeline);
        if (status != CUDA_ERROR_NOT_READY)
            continue;
        status = CUDA_SUCCESS;
        if (pipeline.finished < pipeline.started)
            status = finish_oldest(&pipeline);
        else
            session_wait(&slot_freed);
    }
    while (pipeline.finished < pipeline.started) {
        CUresult finished = finish_oldest(&pipeline);
        status = status == CUDA_SUCCESS ? finished : status;
    }
    object_let_go(context);
    return with_queued_failure(status);
}
