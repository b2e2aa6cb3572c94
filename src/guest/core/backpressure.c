#include "guest/core/backpressure.h"

#include "generated/remote.h"

atomic_uint full_streams;

static _Atomic uint8_t is_full[MOST_HANDLES]; /* by id */
static _Thread_local const void *overfilled;

void backpressure_note_full(uint32_t stream_id)
{
    if (stream_id < MOST_HANDLES && !atomic_exchange(&is_full[stream_id], true))
        full_streams++;
}

void backpressure_note_work(const struct stream *stream)
{
    if (is_full[stream->object.id])
        overfilled = stream->object.handle;
}

void backpressure_await_room(void)
{
    const struct stream *stream = object_find(overfilled, HANDLE_STREAM);
    overfilled = NULL;
    if (!stream)
        return;
    uint32_t id = stream->object.id;
    struct ticket ticket;
    start_stream_await_room(&ticket, &(struct stream_await_room_request){id});
    call_finish_unlocked(&ticket);
    /* The worker says so again if it fills again. */
    if (atomic_exchange(&is_full[id], false))
        full_streams--;
}
