#include "host/worker/cuda/streams/scheduler.h"

#include "base/clock.h"
#include "host/worker/core/job.h"
#include "host/worker/cuda/streams/backlog.h"

#define SHORTEST_REVIEW_GAP (20 * MICROSECOND)

/* The latest command, whose bytes are the inbox's. No other is read while it is pressing. */
static struct message latest;
static bool is_pressing;

static uint64_t next_review, backlog_moved;

/* False if the gate has refused it. */
static bool try_to_serve(const struct message *message)
{
    const struct ordering *ordering = ordering_of(message);
    if (!ordering->continues_batch)
        gate_end_batch();
    struct stream *stream = stream_of(message);
    if (stream && !stream_take_places(stream, ordering->places ? ordering->places(message)
                                                               : PLACES_PER_SIGNAL))
        return false;
    return dispatch_run(message);
}

static void answer_not_ready(const struct message *message)
{
    struct call call = {
        .command = &commands[message->number], .tag = message->tag, .began = message->began};
    /* A fault must not hide behind work that will never run. */
    CUresult status = call_enter(&call, message->handles[0]);
    if (status == CUDA_SUCCESS)
        status = streams_health(call.context);
    call_answer(&call, status_is_fatal(status) ? status : CUDA_ERROR_NOT_READY);
}

static void take_latest(void)
{
    enum standing standing = backlog_is_empty() ? STANDING_FREE : backlog_standing(&latest);
    is_pressing = standing == STANDING_PRESSING;
    if (standing == STANDING_NOT_READY)
        answer_not_ready(&latest);
    else if (standing == STANDING_BEHIND || (standing == STANDING_FREE && !try_to_serve(&latest)))
        backlog_add(&latest);
    if (!ordering_of(&latest)->continues_batch)
        streams_drop_stand_ins();
}

bool scheduler_takes_more(void)
{
    return !is_pressing && !backlog_is_overflowing();
}

void scheduler_take(struct reader command)
{
    dispatch_read(&latest, command);
    take_latest();
}

bool scheduler_needs_review(void)
{
    return !backlog_is_empty() || gate_needs_review();
}

/* A long backlog takes time to go through, which must not be most of what other streams get. */
bool scheduler_review(void)
{
    if (!scheduler_needs_review())
        return false;
    uint64_t began = clock_now();
    if (began < next_review)
        return false;
    jobs_collect();
    bool moved = backlog_advance(try_to_serve, is_pressing);
    if (is_pressing) {
        take_latest();
        moved |= !is_pressing;
    }
    uint64_t now = clock_now();
    next_review = moved ? 0 : now + max_u64(4 * (now - began), SHORTEST_REVIEW_GAP);
    backlog_moved = moved ? now : backlog_moved;
    return moved;
}

uint64_t scheduler_longest_nap(void)
{
    return min_u64(MILLISECOND + (clock_now() - backlog_moved) / 4, STALLED_AFTER);
}

void scheduler_hasten_review(void)
{
    next_review = 0;
}
