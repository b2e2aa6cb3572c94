#include "guest/core/backpressure.h"

#include "generated/remote.h"
#include "guest/core/context.h"
#include "guest/core/holds.h"

atomic_uint full_streams;

static _Atomic uint8_t is_full[MOST_HANDLES]; /* by id */
static _Thread_local const void *overfilled;

static bool take_notice(struct reader *reader)
{
    struct stream_is_full_request notice;
    if (!decode_stream_is_full_request(reader, &notice))
        return false;
    if (notice.stream < MOST_HANDLES && !atomic_exchange(&is_full[notice.stream], true))
        full_streams++;
    return true;
}

void backpressure_listen(void)
{
    calls_handle_notice(MESSAGE_STREAM_IS_FULL, take_notice);
}

void backpressure_note_work(const struct object *stream)
{
    if (is_full[stream->id])
        overfilled = stream->handle;
}

void backpressure_await_room(void)
{
    const struct object *stream = object_find(overfilled, HANDLE_STREAM);
    overfilled = NULL;
    if (!stream)
        return;
    uint32_t id = stream->id;
    struct ticket ticket;
    start_stream_await_room(&ticket, &(struct stream_await_room_request){id});
    call_finish_holding(&ticket, &stream->context->object);
    /* The worker says so again if it fills again. */
    if (atomic_exchange(&is_full[id], false))
        full_streams--;
}
