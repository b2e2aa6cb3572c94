#include "host/worker/dispatch.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "channel/frame.h"
#include "host/worker/books.h"
#include "host/worker/call_rate.h"
#include "host/worker/console.h"
#include "host/worker/context.h"
#include "host/worker/gate.h"
#include "host/worker/job.h"
#include "host/worker/outbox.h"
#include "host/worker/session.h"

/* Between two looks at the unfinished jobs. */
enum {
    COMMANDS_PER_ROUND = 64
};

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
        books_note_fault(FAULT_DEVICE);
        fail(explanation, "%s", complaint.text);
    } else if (!call->command->blocking && !explanation->text[0]) {
        fail(explanation, "the host refused a queued %s%s%s", call->command->name,
             complained ? ": " : "", complaint.text);
    }
    return (struct bytes){explanation->text, strlen(explanation->text)};
}

void call_send_reply(const struct call *call)
{
    histogram_record(&books.own->call_latency, clock_now() - call->began);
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
           number == MESSAGE_BLAS_GEMM || number == MESSAGE_BLAS_ROUTINE;
}

/* True if it has left a job. */
static bool serve(const uint8_t *message, size_t size)
{
    struct reader reader = {.next = message, .left = size};
    struct call call;
    uint16_t number;
    read_header(&reader, &number, &call.tag);
    if (number >= command_count || !commands[number].serve)
        session_refuse("the guest sent an unknown command");
    if (number != MESSAGE_HELLO && !session.greeted)
        session_refuse("the guest sent a command before the handshake");

    if (!continues_batch(number))
        gate_end_batch();
    call.command = &commands[number];
    counter_add(&books.own->calls, 1);
    if (call.command->blocking) {
        counter_add(&books.own->round_trips, 1);
        call.began = clock_now();
    }
    call.adopted = call.answered = false;
    call.context = NULL;
    call.explanation.text[0] = '\0';
    write_reply_header(&call.reply, call.tag, CUDA_SUCCESS);
    CUresult status = call.command->serve(&call, &reader);
    if (reader.failed)
        session_refuse("the guest sent a malformed command");
    if (!call.adopted)
        call_answer(&call, status);
    return call.adopted;
}

static bool serve_some(struct inbox *inbox)
{
    int served = 0;
    for (; served < COMMANDS_PER_ROUND && !outbox_overflowing(); served++) {
        const uint8_t *message;
        size_t size;
        enum inbox_result result = inbox_next(inbox, &session.channel.commands, &message, &size);
        if (result == INBOX_BROKEN)
            session_refuse("the guest sent a message over the limit on size, or memory ran out");
        if (result == INBOX_EMPTY)
            break;
        call_rate_obey();
        jobs_collect();
        /* A pipelined copy stalls if its pieces are answered only in batches. */
        if (serve(message, size))
            return true;
    }
    return served;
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
        bool progress = serve_some(&inbox);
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
        bool alive = jobs_hand_off() && outbox_empty()
                         ? channel_sleep(channel, &channel->commands, backoff, jobs_doorbell())
                         : channel_nap(channel, backoff);
        if (!alive)
            session_end(NULL);
    }
}
