#include "host/worker/core/dispatch.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "channel/frame.h"
#include "host/worker/accounting/call_rate.h"
#include "host/worker/accounting/gate.h"
#include "host/worker/accounting/meter.h"
#include "host/worker/core/console.h"
#include "host/worker/core/context.h"
#include "host/worker/core/job.h"
#include "host/worker/core/outbox.h"
#include "host/worker/core/session.h"
#include "host/worker/core/tenant.h"
#include "host/worker/cuda/streams/backlog.h"
#include "host/worker/cuda/streams/event.h"
#include "host/worker/cuda/tasks/deferred_free.h"

/* Between two looks at the unfinished jobs. */
enum {
    COMMANDS_PER_ROUND = 64
};

#define SHORTEST_REVIEW_GAP (20 * MICROSECOND)

/* The guest reads nothing between blocking calls, and needs only the first failure. */
static bool failure_unread;

CUresult call_enter(struct call *call, uint32_t handle)
{
    call->context = ((struct object *)handle_get(handle))->context;
    return call->context ? context_enter(call->context) : CUDA_SUCCESS;
}

CUresult call_fail(struct call *call, CUresult status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(call->explanation.text, sizeof call->explanation.text, format, args);
    va_end(args);
    return status;
}

static struct bytes explain(struct call *call, CUresult status)
{
    struct error complaint;
    bool complained = backend_take_complaint(&complaint);
    struct error *explanation = &call->explanation;
    if (status_is_fatal(status)) {
        tenant_note_fault(FAULT_DEVICE);
        fail(explanation, "%s", complaint.text);
    } else if (!call->command->blocking && !explanation->text[0]) {
        fail(explanation, "the host refused a queued %s%s%s", call->command->name,
             complained ? ": " : "", complaint.text);
    }
    return (struct bytes){explanation->text, strlen(explanation->text)};
}

void call_send_reply(const struct call *call)
{
    histogram_record(&tenant.entry->call_latency, clock_now() - call->began);
    if (call->context)
        console_forward();
    outbox_send(&call->reply);
}

void call_answer(struct call *call, CUresult status)
{
    /* A driver writes out a failed kernel's text when it finds the fault. The guest asks no more.
     */
    if (status_is_fatal(status))
        console_forward();
    if (call->command->blocking) {
        failure_unread = false;
        if (status != CUDA_SUCCESS) {
            write_reply_header(&call->reply, call->tag, status);
            write_bytes(&call->reply, explain(call, status));
        }
        if (!call->answered)
            call_send_reply(call);
    } else if (status != CUDA_SUCCESS && !failure_unread) {
        failure_unread = true;
        write_header(&call->reply, MESSAGE_FAILURE, 0);
        encode_failure_request(&call->reply,
                               &(struct failure_request){status, explain(call, status)});
        outbox_send(&call->reply);
    }
}

/* Any other command might block in the driver, behind a kernel that no mark yet follows. */
static bool continues_batch(uint16_t number)
{
    return number == MESSAGE_LAUNCH || number == MESSAGE_EXECUTABLE_LAUNCH ||
           number == MESSAGE_LIBRARY_CALL || number == MESSAGE_LIBRARY_CALL_IN_ORDER;
}

/* What the driver's queue has to take for it. The guest's events can all be slept on. */
static unsigned places_for(const struct message *message)
{
    switch (message->number) {
    case MESSAGE_LAUNCH:
    case MESSAGE_UPLOAD_SMALL:
        return 1 + message->fields.size / BYTES_PER_PLACE;
    case MESSAGE_COPY:
    case MESSAGE_FILL:
        return 1;
    case MESSAGE_STREAM_WAIT_EVENT:
        return !event_is_captured(message->handles[1]);
    /* The legacy stream's goes elsewhere, and a mark in it would tie all blocking streams together.
     */
    case MESSAGE_STREAM_SYNCHRONIZE:
        return message->stream->own == CU_STREAM_LEGACY ? 0 : PLACES_PER_SIGNAL;
    case MESSAGE_LIBRARY_CALL:
    case MESSAGE_LIBRARY_CALL_IN_ORDER:
        return PLACES_PER_SIGNAL / 4;
    case MESSAGE_STREAM_DESTROY:
    case MESSAGE_STREAM_QUERY:
    case MESSAGE_STREAM_BARRIER:
    case MESSAGE_STREAM_AWAIT_ROOM:
    case MESSAGE_CAPTURE_BEGIN:
    case MESSAGE_CAPTURE_END:
        return 0;
    default:
        return PLACES_PER_SIGNAL;
    }
}

/* Whether the stream may then stand still for a reason that its GPU's meter cannot see. */
static bool makes_stream_wait(const struct message *message)
{
    uint16_t number = message->number;
    if (number == MESSAGE_STREAM_WAIT_EVENT)
        return ((const struct object *)handle_get(message->handles[1]))->context->device !=
               message->stream->object.context->device;
    return number == MESSAGE_HOST_FUNCTION || number == MESSAGE_UPLOAD_ORDERED ||
           number == MESSAGE_DOWNLOAD_ORDERED || number == MESSAGE_HOST_WRITE;
}

static bool left_job;

/* False if the gate has refused it. */
static bool try_to_serve(const struct message *message)
{
    if (!continues_batch(message->number))
        gate_end_batch();
    if (message->stream && !gate_take_places(message->stream, places_for(message)))
        return false;
    struct call call;
    call.command = &commands[message->number];
    call.tag = message->tag;
    call.began = message->began;
    call.adopted = call.answered = false;
    call.context = NULL;
    call.explanation.text[0] = '\0';
    write_reply_header(&call.reply, call.tag, CUDA_SUCCESS);
    struct reader reader = {.next = message->fields.data, .left = message->fields.size};
    CUresult status = call.command->serve(&call, &reader);
    if (reader.failed)
        session_refuse("the guest sent a malformed command");
    if (status == STATUS_MUST_WAIT)
        return false;
    if (message->stream && makes_stream_wait(message))
        gate_note_wait(message->stream);
    if (!call.adopted)
        call_answer(&call, status);
    left_job |= call.adopted;
    return true;
}

static void answer_not_ready(const struct message *message)
{
    struct call call = {
        .command = &commands[message->number], .tag = message->tag, .began = message->began};
    /* A fault must not hide behind work that will never run. */
    CUresult status = call_enter(&call, message->handles[0]);
    if (status == CUDA_SUCCESS)
        status = backend.cuStreamQuery(call.context->collector);
    call_answer(&call, status_is_fatal(status) ? status : CUDA_ERROR_NOT_READY);
}

static void look_at(struct message *message, struct reader reader)
{
    read_header(&reader, &message->number, &message->tag);
    uint16_t number = message->number;
    if (number >= command_count || !commands[number].serve)
        session_refuse("the guest sent an unknown command");
    if (number != MESSAGE_HELLO && !session.greeted)
        session_refuse("the guest sent a command before the handshake");
    if (reader.failed)
        session_refuse("the guest sent a malformed command");
    const struct command *command = &commands[number];
    counter_add(&tenant.entry->calls, 1);
    if (command->blocking) {
        counter_add(&tenant.entry->round_trips, 1);
        message->began = clock_now();
    }
    message->fields = (struct bytes){reader.next, reader.left};
    message->is_sound = true;
    for (size_t i = 0; i < MOST_LEADING_HANDLES && command->handles[i]; i++) {
        read_fixed(&reader, &message->handles[i], sizeof message->handles[i]);
        message->is_sound &= !reader.failed && handle_is(message->handles[i], command->handles[i]);
    }
    bool is_in_stream = message->is_sound && command->handles[0] == HANDLE_STREAM;
    message->stream = is_in_stream ? handle_get(message->handles[0]) : NULL;
}

/* The latest command, whose bytes are the inbox's. No other is read while it is pressing. */
static struct message latest;
static bool is_pressing;

static void take_latest(void)
{
    enum standing standing = backlog_is_empty() ? STANDING_FREE : backlog_standing(&latest);
    is_pressing = standing == STANDING_PRESSING;
    if (standing == STANDING_NOT_READY)
        answer_not_ready(&latest);
    else if (standing == STANDING_BEHIND || (standing == STANDING_FREE && !try_to_serve(&latest)))
        backlog_add(&latest);
    if (!continues_batch(latest.number))
        streams_drop_stand_ins();
}

static bool may_read(void)
{
    return !is_pressing && !outbox_overflowing() && !backlog_is_overflowing();
}

static bool serve_some(struct inbox *inbox)
{
    int served = 0;
    /* A pipelined copy stalls if its pieces are answered only in batches. */
    for (left_job = false; served < COMMANDS_PER_ROUND && !left_job && may_read(); served++) {
        struct reader reader = {0};
        enum inbox_result result =
            inbox_next(inbox, &session.channel.commands, &reader.next, &reader.left);
        if (result == INBOX_BROKEN)
            session_refuse("the guest sent a message over the limit on size, or memory ran out");
        if (result == INBOX_EMPTY)
            break;
        call_rate_obey();
        jobs_collect();
        look_at(&latest, reader);
        take_latest();
    }
    return served;
}

static uint64_t next_review, backlog_moved;

/* A long backlog takes time to go through, which must not be most of what other streams get. */
bool dispatch_review_backlog(void)
{
    if (backlog_is_empty() && !gate_needs_review())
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

/* A stream that stalls rings no bell, nor does one that goes on beside an endless kernel. */
static bool sleep_with_backlog(struct channel *channel, const struct backoff *backoff, bool briefly)
{
    uint64_t nap = min_u64(MILLISECOND + (clock_now() - backlog_moved) / 4, STALLED_AFTER);
    int doorbell = gate_doorbell(briefly ? MILLISECOND : nap);
    bool alive = true;
    if (may_read())
        alive = channel_sleep(channel, &channel->commands, backoff, doorbell);
    else
        poll(&(struct pollfd){doorbell, POLLIN, 0}, 1, -1);
    if (poll(&(struct pollfd){doorbell, POLLIN, 0}, 1, 0) > 0) {
        gate_answer_doorbell();
        next_review = 0;
    }
    return alive;
}

static bool sleep_for_guest(struct channel *channel, const struct backoff *backoff)
{
    bool briefly = !jobs_hand_off() || !outbox_empty();
    int retry = deferred_free_try();
    if (!backlog_is_empty() || gate_needs_review())
        return sleep_with_backlog(channel, backoff, briefly);
    if (briefly)
        return channel_nap(channel, backoff);
    return channel_sleep(channel, &channel->commands, backoff,
                         jobs_are_running() ? jobs_doorbell() : retry);
}

/* Not on a core that the guest is waiting to have back. */
static bool spin_for_device(const struct channel *channel, struct backoff *backoff)
{
    bool in_the_way = channel_shares_core(channel, &channel->commands) &&
                      !ring_consumer_sleeps(&channel->replies);
    return backoff_spin(backoff, channel->may_spin && !in_the_way);
}

void dispatch_forever(void)
{
    struct channel *channel = &session.channel;
    struct inbox inbox = {0};
    struct backoff for_guest = {0}, for_device = {0};
    for (;;) {
        uint32_t read = channel->commands.position;
        bool progress = dispatch_review_backlog();
        progress |= serve_some(&inbox);
        progress |= jobs_advance();
        progress |= outbox_flush();
        if (progress || read != channel->commands.position) {
            gate_end_stale_batch();
            backoff_restart(&for_guest);
            backoff_restart(&for_device);
            continue;
        }
        bool polling = jobs_are_polled();
        struct backoff *backoff = polling ? &for_device : &for_guest;
        if (polling ? spin_for_device(channel, backoff)
                    : channel_spin(channel, &channel->commands, backoff))
            continue;
        gate_end_batch();
        if (!sleep_for_guest(channel, backoff))
            session_end(NULL);
    }
}
