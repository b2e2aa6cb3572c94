#include "guest/core/call.h"

#include <sched.h>
#include <stdio.h>
#include <sys/socket.h>

#include "channel/frame.h"
#include "generated/messages.h"
#include "guest/core/report.h"
#include "guest/core/session.h"
#include "guest/core/sleeping_threads.h"
#include "guest/core/trace.h"
#include "implemented.h"

#define WORKER_GONE "its worker has ended, or the way to it is cut"
/* What a program may queue between two looks for the notice that a stream is full. */
#define MOST_UNHEEDING (64 * KIB)
#define MOST_UNANSWERED (HELD_ALLOWANCE / 2)

/* With this many asleep, a reply is too far off to spin for. */
enum {
    CROWD = 4
};

static pthread_mutex_t tickets_lock = PTHREAD_MUTEX_INITIALIZER;
static struct range_map tickets;
static uint32_t last_tag;
static bool expects_refusal;
static bool disconnected;

/* One thread at a time is the reader. The others sleep until it has their news or steps down. */
static atomic_bool reading;
/* Where nothing rings, the waiter that came last naps for them all, as its naps are the shortest.
 */
static _Atomic uint64_t arrivals, napper;
static struct inbox inbox;
static bool has_several_cores;

static _Atomic CUresult fault;
static _Atomic CUresult queued_failure;
static _Atomic uint64_t queued_failures;

static notice_handler *_Atomic notice_handlers[UINT8_MAX + 1]; /* by number */
static atomic_bool *_Atomic fault_flag;
static fault_explainer *_Atomic explain_address;

void calls_handle_notice(uint8_t number, notice_handler *handler)
{
    notice_handlers[number] = handler;
}

void calls_set_at_fault(atomic_bool *flag)
{
    fault_flag = flag;
}

void calls_explain_addresses_with(fault_explainer *explainer)
{
    explain_address = explainer;
}

static void flag_fault(void)
{
    if (fault_flag)
        *fault_flag = true;
}

static bool set_first(_Atomic CUresult *slot, CUresult status)
{
    CUresult none = CUDA_SUCCESS;
    return atomic_compare_exchange_strong(slot, &none, status);
}

static void complete(struct ticket *ticket, CUresult status)
{
    ticket->status = status;
    const atomic_bool *flag = &ticket->done;
    ticket->done = true;
    sleepers_wake_for(flag);
}

void calls_disconnect(const char *cause)
{
    struct error agents;
    if (channel_read_cause(&session.channel, &agents))
        cause = agents.text;
    if (set_first(&fault, STATUS_DISCONNECTED))
        report("lost the GPU at %s: %s. Run \"vgpu doctor\", and restart this program.",
               session.server, cause);
    pthread_mutex_lock(&tickets_lock);
    disconnected = true;
    for (struct range *first; (first = tickets.root);) {
        range_map_remove(&tickets, first);
        complete((struct ticket *)first, fault);
    }
    pthread_mutex_unlock(&tickets_lock);
    flag_fault();
    sleepers_wake_listeners();
    /* Wakes a sleeping reader. */
    shutdown(session.channel.socket, SHUT_RDWR);
}

bool calls_leave_faulted_device(void)
{
    static bool has_left;
    if (status_is_fatal(fault)) {
        fault = CUDA_ERROR_DEVICE_UNAVAILABLE;
        calls_disconnect(WORKER_GONE);
        has_left = true;
    }
    return has_left;
}

static void say_host_is_silent(void)
{
    report_each_time(
        "the GPU's host has stopped answering. Calls wait until it is back, as after a "
        "suspend or a fault in the network.");
}

/* A thread that only listens for the worker's notices keeps no call waiting. */
static void mention_silence(void)
{
    if (!channel_has_new_silence(&session.channel))
        return;
    pthread_mutex_lock(&tickets_lock);
    bool call_waits = tickets.root;
    pthread_mutex_unlock(&tickets_lock);
    if (call_waits)
        channel_mention_silence(&session.channel);
}

void calls_reset(void)
{
    session.channel.say_host_is_silent = say_host_is_silent;
    cpu_set_t cores;
    has_several_cores = sched_getaffinity(0, sizeof cores, &cores) != 0 || CPU_COUNT(&cores) > 1;
    buffer_free(&inbox.bytes);
    calls_forget();
}

void calls_forget(void)
{
    tickets_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    tickets = (struct range_map){0};
    sleepers_forget();
    disconnected = false;
    reading = false;
    napper = 0;
    fault = CUDA_SUCCESS;
    queued_failure = CUDA_SUCCESS;
    inbox = (struct inbox){0};
}

CUresult calls_fault(void)
{
    return fault;
}

uint64_t calls_queued_failures(void)
{
    return queued_failures;
}

static void report_fault(CUresult status, const char *text, int length)
{
    char explanation[640];
    struct error cause;
    snprintf(explanation, sizeof explanation, "%s%.*s", length ? ": " : "", length, text);
    if (status == CUDA_ERROR_ILLEGAL_ADDRESS && explain_address &&
        explain_address(explanation, &cause))
        report("a kernel failed with %s%s. %s.", status_name(status), explanation, cause.text);
    else
        report("a kernel failed with %s%s. Fix the kernel, and restart this program.",
               status_name(status), explanation);
}

static void note_failure(CUresult status, struct bytes explanation)
{
    int length = (int)min_u64(explanation.size, 600);
    const char *text = length ? explanation.data : "";
    if (!status_is_fatal(status)) {
        if (length)
            report("%.*s", length, text);
    } else if (set_first(&fault, status)) {
        flag_fault();
        report_fault(status, text, length);
    }
}

static struct ticket *take_ticket(uint32_t tag)
{
    pthread_mutex_lock(&tickets_lock);
    struct range *found = range_map_at(&tickets, tag);
    if (found)
        range_map_remove(&tickets, found);
    pthread_mutex_unlock(&tickets_lock);
    return (struct ticket *)found;
}

void calls_follow_this_thread(void)
{
    /* Pairs with the lock in take_ticket. */
    pthread_mutex_lock(&tickets_lock);
    pthread_mutex_unlock(&tickets_lock);
}

static bool take_reply(uint32_t tag, struct reader *reader)
{
    struct ticket *ticket = take_ticket(tag);
    if (!ticket)
        return false;
    int32_t status;
    read_fixed(reader, &status, sizeof status);
    if (status != CUDA_SUCCESS) {
        struct bytes explanation = read_bytes(reader);
        if (status != CUDA_ERROR_OUT_OF_MEMORY || !ticket->expects_refusal)
            note_failure(status, explanation);
        if (explanation.size)
            memcpy(ticket->cause.text, explanation.data,
                   min_u64(explanation.size, sizeof ticket->cause.text - 1));
    } else if (ticket->decode) {
        ticket->decode(reader, ticket->reply);
    }
    bool whole = read_finish(reader);
    complete(ticket, whole ? (CUresult)status : STATUS_DISCONNECTED);
    return whole;
}

static bool take_output(struct reader *reader)
{
    struct output_request output;
    if (!decode_output_request(reader, &output))
        return false;
    FILE *stream = output.is_error ? stderr : stdout;
    fwrite(output.text.data, 1, output.text.size, stream);
    fflush(stream);
    return true;
}

static void take_dismissal(struct bytes reason)
{
    if (set_first(&fault, STATUS_DISCONNECTED))
        report("lost the GPU at %s: %.*s", session.server, (int)min_u64(reason.size, 600),
               (const char *)reason.data);
    calls_disconnect(WORKER_GONE);
}

static bool take_message(struct reader *reader)
{
    uint16_t number;
    uint32_t tag;
    read_header(reader, &number, &tag);
    if (number == WIRE_REPLY)
        return take_reply(tag, reader);
    if (number == MESSAGE_OUTPUT)
        return take_output(reader);
    if (number != MESSAGE_FAILURE)
        return number < COUNT_OF(notice_handlers) && notice_handlers[number] &&
               notice_handlers[number](reader);
    struct failure_request failure;
    if (!decode_failure_request(reader, &failure))
        return false;
    if (failure.status == STATUS_DISCONNECTED && failure.explanation.size) {
        take_dismissal(failure.explanation);
        return true;
    }
    note_failure(failure.status, failure.explanation);
    set_first(&queued_failure, failure.status);
    queued_failures++;
    return true;
}

/* True if any bytes came. */
static bool read_messages(void)
{
    struct ring *ring = &session.channel.replies;
    uint32_t start = ring->position;
    for (;;) {
        struct reader reader = {0};
        enum inbox_result result = inbox_next(&inbox, ring, &reader.next, &reader.left);
        if (result == INBOX_EMPTY)
            return ring->position != start;
        if (result == INBOX_BROKEN || !take_message(&reader)) {
            calls_disconnect("its worker sent a malformed message");
            return false;
        }
        sleepers_wake_listeners();
    }
}

static bool is_polled(void)
{
    return session.channel.flags & CHANNEL_POLLED;
}

static void pass_on_reading(void)
{
    if (is_polled() ? !napper : !reading)
        sleepers_wake_latest();
}

/* A sync that is answered here must still show what finished kernels have printed. */
static void read_without_waiting(void)
{
    if (fault != CUDA_SUCCESS || reading || atomic_exchange(&reading, true))
        return;
    if (ring_readable(&session.channel.replies))
        read_messages();
    reading = false;
    pass_on_reading();
}

static CUresult ping(CUresult (*finish)(struct ticket *))
{
    struct ticket ticket;
    struct writer writer;
    write_header(&writer, MESSAGE_PING, ticket_issue(&ticket, NULL, NULL));
    call_start(&writer, &ticket);
    return finish(&ticket);
}

static CUresult take_queued_failure(CUresult status, CUresult (*finish)(struct ticket *))
{
    read_without_waiting();
    /* The worker reports no further failure until it has answered a call. */
    if (queued_failure != CUDA_SUCCESS)
        ping(finish);
    if (fault != CUDA_SUCCESS)
        return fault;
    return queued_failure == CUDA_SUCCESS ? status : atomic_exchange(&queued_failure, CUDA_SUCCESS);
}

CUresult with_queued_failure(CUresult status)
{
    return take_queued_failure(status, call_finish_unlocked);
}

static bool spin(struct backoff *backoff, bool eager)
{
    struct channel *channel = &session.channel;
    return eager ? channel_spin(channel, &channel->replies, backoff) : backoff_spin(backoff, false);
}

static void lead(const atomic_bool *flag, struct backoff *backoff, bool eager)
{
    struct channel *channel = &session.channel;
    while (!*flag) {
        if (read_messages())
            backoff_restart(backoff);
        if (*flag || spin(backoff, eager))
            continue;
        /* One thread's long nap must not delay the reply to another, so it steps down first. */
        if (is_polled())
            return;
        mention_silence();
        if (!channel_sleep(channel, &channel->replies, backoff, -1)) {
            read_messages();
            calls_disconnect(WORKER_GONE);
        }
    }
}

static bool is_covered(const struct waiter *waiter)
{
    return is_polled() ? napper > waiter->arrival : reading;
}

static bool becomes_napper(const struct waiter *waiter)
{
    for (uint64_t other = napper; other < waiter->arrival;)
        if (atomic_compare_exchange_weak(&napper, &other, waiter->arrival))
            return true;
    return napper == waiter->arrival;
}

static void rest(struct waiter *waiter, const struct backoff *backoff)
{
    if (!waiter->arrival)
        waiter->arrival = ++arrivals;
    mention_silence();
    if (!is_polled() || !becomes_napper(waiter))
        sleepers_join(waiter, is_covered);
    else if (!channel_nap(&session.channel, backoff))
        calls_disconnect(WORKER_GONE);
}

static void await(struct waiter waiter, bool eager)
{
    static _Thread_local struct backoff own;
    own.forecasts = session.channel.may_spin && has_several_cores;
    struct backoff *backoff = eager ? &own : &(struct backoff){0};
    while (!*waiter.flag) {
        if (!reading && !atomic_exchange(&reading, true)) {
            lead(waiter.flag, backoff, eager);
            reading = false;
        }
        if (!*waiter.flag && !spin(backoff, eager && sleepers_count() < CROWD))
            rest(&waiter, backoff);
    }
    if (waiter.arrival)
        atomic_compare_exchange_strong(&napper, &waiter.arrival, 0);
    pass_on_reading();
    backoff_restart(backoff);
}

void calls_await(const atomic_bool *flag)
{
    await((struct waiter){.flag = flag, .is_listener = true}, true);
}

static CUresult send_command(const struct writer *message)
{
    if (fault != CUDA_SUCCESS)
        return fault;
    struct channel *channel = &session.channel;
    if (frame_send(channel, &channel->commands, message->head, message->size, message->tail.data,
                   message->tail.size))
        return CUDA_SUCCESS;
    read_without_waiting();
    calls_disconnect(WORKER_GONE);
    return fault;
}

/* What the worker might have to keep of the commands since the last one that it must answer. */
static size_t unanswered;

CUresult call_queue(const struct writer *message)
{
    CUresult status = send_command(message);
    static size_t unheeding;
    unheeding += message->size + message->tail.size;
    if (unheeding > MOST_UNHEEDING) {
        unheeding = 0;
        read_without_waiting();
    }
    unanswered += HELD_COMMAND_COST + message->size + message->tail.size;
    if (status != CUDA_SUCCESS)
        return status;
    /* A notice of a full stream comes before the reply, however much the link can buffer. */
    if (shortcut_is_on(SHORTCUT_QUEUE))
        return unanswered > MOST_UNANSWERED ? ping(call_finish) : status;
    return take_queued_failure(ping(call_finish), call_finish);
}

void calls_expect_refusal(void)
{
    expects_refusal = true;
}

uint32_t ticket_issue(struct ticket *ticket, bool (*decode)(struct reader *, void *), void *reply)
{
    *ticket = (struct ticket){.by_tag.size = 1, .decode = decode, .reply = reply};
    ticket->expects_refusal = expects_refusal;
    expects_refusal = false;
    pthread_mutex_lock(&tickets_lock);
    /* The tags wrap round, perhaps during one long wait. */
    while (range_map_at(&tickets, ++last_tag))
        continue;
    ticket->by_tag.start = ticket->tag = last_tag;
    if (disconnected)
        complete(ticket, fault);
    else
        range_map_insert(&tickets, &ticket->by_tag);
    pthread_mutex_unlock(&tickets_lock);
    return ticket->tag;
}

void call_start(const struct writer *message, struct ticket *ticket)
{
    unanswered = 0;
    CUresult status = send_command(message);
    if (status != CUDA_SUCCESS && take_ticket(ticket->tag))
        complete(ticket, status);
}

CUresult call_finish(struct ticket *ticket)
{
    trace_round_trip();
    await((struct waiter){.flag = &ticket->done}, true);
    return ticket->status;
}

CUresult call_finish_in_pipeline(struct ticket *ticket)
{
    /* On a stream the relay has better use for the core. */
    await((struct waiter){.flag = &ticket->done}, !(session.channel.flags & CHANNEL_PRIVATE_ARENA));
    return ticket->status;
}

CUresult call_finish_unlocked(struct ticket *ticket)
{
    session_unlock();
    CUresult status = call_finish(ticket);
    session_lock();
    return status;
}
