#include "host/worker/cuda/streams/backlog.h"

#include <stdlib.h>

#include "generated/handlers.h"
#include "host/worker/accounting/gate.h"
#include "host/worker/accounting/meter.h"
#include "host/worker/core/outbox.h"
#include "host/worker/core/session.h"
#include "host/worker/core/tenant.h"
#include "host/worker/cuda/streams/event.h"
#include "protocol/terms.h"

/*
 * Past these, the guest is asked to wait before it adds to a stream. Under a quota, the first is a
 * quarter of that at most, and so is what all of the tenant's workers hold together.
 */
#define MOST_FOR_STREAM (32 * MIB)
#define MOST_IN_ALL (128 * MIB)
/* More launches than a driver would queue. Whatever the tenant's other programs hold, these fit. */
#define ALWAYS_GRANTED (HELD_ALLOWANCE / 4)
/* For all of a tenant's workers together. Many threads or streams may each add a little more. */
#define SLACK (8 * MIB)
#define STEP (64 * KIB)

struct held {
    struct list link; /* in its stream, or among the syncs */
    uint64_t number;
    uint64_t follows; /* the number of a held change to its object, or 0 */
    struct hold *holds[MOST_LEADING_HANDLES];
    struct message message;
    uint8_t fields[];
};

_Static_assert(sizeof(struct held) <= HELD_COMMAND_COST, "the guest must not count too little");

/* The streams that have held commands. Each goes to the back when it has been served. */
static struct list legacy_streams = {&legacy_streams, &legacy_streams};
static struct list other_streams = {&other_streams, &other_streams};
/* Blocking calls that wait for held work, and are in no stream themselves. */
static struct list syncs = {&syncs, &syncs};

/* A guest asks for a status straight after the call. These are compared, and never followed. */
static const struct stream *latest_library_stream, *awaiting_status;

static uint64_t last_number, size;
static struct charge charge = {.kind = CHARGE_HELD};
static uint64_t granted; /* the part of that which was within the bounds */

bool backlog_is_empty(void)
{
    return !size;
}

static struct stream *stream_at(struct list *link)
{
    return CONTAINER_OF(link, struct stream, held_link);
}

static struct held *first_in(const struct stream *stream)
{
    return (struct held *)stream->held.next;
}

static bool is_legacy(const struct stream *stream)
{
    return stream->own == CU_STREAM_LEGACY;
}

/* A device's contexts share its legacy stream. */
static bool any_before(const struct list *streams, CUdevice device, uint64_t number, bool all)
{
    for (struct list *link = streams->next; link != streams; link = link->next) {
        const struct stream *stream = stream_at(link);
        if ((all || stream->is_blocking || is_legacy(stream)) &&
            stream->object.context->device == device && first_in(stream)->number < number)
            return true;
    }
    return false;
}

/* Whether CUDA puts the stream's command after held ones of other streams, with no event. */
static bool follows_implicitly(const struct stream *stream, uint64_t number)
{
    CUdevice device = stream->object.context->device;
    if (!stream->is_blocking && !is_legacy(stream))
        return false;
    return any_before(&legacy_streams, device, number, false) ||
           (is_legacy(stream) && any_before(&other_streams, device, number, false));
}

static bool context_has_earlier(const struct context *context, uint64_t number)
{
    for (int i = 0; i < 2; i++) {
        const struct list *streams = i ? &other_streams : &legacy_streams;
        for (struct list *link = streams->next; link != streams; link = link->next)
            if (stream_at(link)->object.context == context &&
                first_in(stream_at(link))->number < number)
                return true;
    }
    return false;
}

static bool is_library_call(uint16_t number)
{
    return number == MESSAGE_LIBRARY_CALL || number == MESSAGE_LIBRARY_CALL_IN_ORDER;
}

/* Its object is the first that is no stream. Later commands that name it may have to follow. */
static bool changes_object(uint16_t number)
{
    return number == MESSAGE_EVENT_RECORD || number == MESSAGE_EXECUTABLE_LAUNCH ||
           is_library_call(number);
}

/* CUDA runs an executable's launches in order, whatever their streams. */
static bool follows_object(uint16_t number)
{
    return number == MESSAGE_STREAM_WAIT_EVENT || number == MESSAGE_EVENT_SYNCHRONIZE ||
           number == MESSAGE_EXECUTABLE_LAUNCH || number == MESSAGE_LIBRARY_CALL_IN_ORDER;
}

static struct hold *object_of(const struct held *held)
{
    return held->holds[held->message.stream ? 1 : 0];
}

static bool object_is_ready(const struct held *held)
{
    return !held->follows || object_of(held)->last_served >= held->follows;
}

static bool is_changing(uint32_t id)
{
    const struct hold *hold = handle_held(id);
    return hold && hold->last_served < hold->last_change;
}

static bool is_next(const struct stream *stream)
{
    const struct held *held = first_in(stream);
    return object_is_ready(held) && !follows_implicitly(stream, held->number);
}

/* The driver may wait for a running kernel, which may be waiting for a launch that is held here. */
static bool could_strand_a_kernel(void)
{
    for (int i = 0; i < 2; i++) {
        const struct list *streams = i ? &other_streams : &legacy_streams;
        for (struct list *link = streams->next; link != streams; link = link->next) {
            const struct stream *stream = stream_at(link);
            struct meter *meter = stream->object.context->meter;
            struct meter_snapshot snapshot = meter_take_snapshot(meter, stream->lane);
            if (snapshot.has_company && !snapshot.is_stalled && is_next(stream) &&
                meter_take_snapshot(meter, NULL).front)
                return true;
        }
    }
    return false;
}

static enum standing standing_in_stream(const struct message *message)
{
    uint16_t number = message->number;
    struct stream *stream = handle_get(message->handles[0]);
    if (number == MESSAGE_EVENT_RECORD && handle_held(message->handles[1]))
        event_renew(message->handles[1]);
    if (number == MESSAGE_STREAM_DESTROY ||
        (number == MESSAGE_STREAM_AWAIT_ROOM && list_empty(&stream->held)))
        return STANDING_FREE;
    if (number == MESSAGE_CAPTURE_BEGIN ||
        (number == MESSAGE_STREAM_WAIT_EVENT && event_is_captured(message->handles[1]))) {
        gate_end_batch();
        stream_stand_in(stream);
        return STANDING_FREE;
    }
    if (stream->stand_in || number == MESSAGE_CAPTURE_END ||
        (context_enter(stream->object.context) == CUDA_SUCCESS && stream_is_capturing(stream)))
        return number == MESSAGE_LIBRARY_CALL_IN_ORDER && is_changing(message->handles[1])
                   ? STANDING_PRESSING
                   : STANDING_FREE;
    if (list_empty(&stream->held) && !follows_implicitly(stream, UINT64_MAX) &&
        !(follows_object(number) && is_changing(message->handles[1])))
        return STANDING_FREE;
    if (number == MESSAGE_STREAM_QUERY)
        return list_empty(&stream->held) && !is_legacy(stream) ? STANDING_FREE : STANDING_NOT_READY;
    return number == MESSAGE_STREAM_BARRIER ? STANDING_PRESSING : STANDING_BEHIND;
}

enum standing backlog_standing(const struct message *message)
{
    awaiting_status = message->number == MESSAGE_LIBRARY_STATUS ? latest_library_stream : NULL;
    if (message->stream)
        return standing_in_stream(message);
    if (!message->is_sound)
        return STANDING_FREE;
    const uint32_t *ids = message->handles;
    switch (message->number) {
    case MESSAGE_EVENT_SYNCHRONIZE:
        return is_changing(ids[0]) ? STANDING_BEHIND : STANDING_FREE;
    case MESSAGE_CONTEXT_SYNCHRONIZE:
        return context_has_earlier(handle_get(ids[0]), UINT64_MAX) ? STANDING_BEHIND
                                                                   : STANDING_FREE;
    case MESSAGE_EVENT_QUERY:
        return is_changing(ids[0]) ? STANDING_NOT_READY : STANDING_FREE;
    case MESSAGE_EVENT_ELAPSED:
        return is_changing(ids[0]) || is_changing(ids[1]) ? STANDING_NOT_READY : STANDING_FREE;
    case MESSAGE_LIBRARY_STATUS:
        return is_changing(ids[0]) ? STANDING_PRESSING : STANDING_FREE;
    case MESSAGE_CONTEXT_CLOSE:
        return handles_are_held(handle_get(ids[0])) ? STANDING_PRESSING : STANDING_FREE;
    case MESSAGE_LIBRARY_DESTROY:
        return is_changing(ids[0]) ? STANDING_PRESSING : STANDING_FREE;
    case MESSAGE_MODULE_FUNCTION:
    case MESSAGE_MODULE_GLOBAL:
    case MESSAGE_MODULE_UNLOAD:
    case MESSAGE_MEMORY_UNPIN:
    case MESSAGE_LOAN_RETURN:
    case MESSAGE_ADDRESS_FREE:
    case MESSAGE_CONTEXT_SET_LIMIT:
        return could_strand_a_kernel() ? STANDING_PRESSING : STANDING_FREE;
    default:
        return STANDING_FREE;
    }
}

static uint64_t amount_due(void)
{
    return size / STEP * STEP;
}

/* So that the tenant's other needs still fit. */
static uint64_t within_quota(uint64_t bound)
{
    uint64_t quota = tenant.rules->host_memory;
    return quota ? min_u64(bound, quota / 4) : bound;
}

bool backlog_is_overflowing(void)
{
    return size > granted + HELD_ALLOWANCE &&
           (size > granted + SLACK || quota_host_overdraft() > SLACK);
}

/* What has arrived cannot be refused, so it is charged even if it does not fit. */
static void charge_growth(void)
{
    uint64_t due = amount_due();
    if (due <= charge.size)
        return;
    uint64_t tenants = quota_held() + due - charge.size;
    if (due <= MOST_IN_ALL && within_quota(tenants) == tenants &&
        charge_set(NULL, &charge, due) == CUDA_SUCCESS)
        granted = due;
    else
        charge_force(&charge, due);
}

static uint64_t size_of(const struct held *held)
{
    return sizeof *held + held->message.fields.size;
}

static void add_to_stream(struct stream *stream, struct held *held)
{
    if (list_empty(&stream->held))
        list_append(is_legacy(stream) ? &legacy_streams : &other_streams, &stream->held_link);
    list_append(&stream->held, &held->link);
    uint64_t before = stream->held_size;
    stream->held_size += size_of(held);
    if (before / STEP == stream->held_size / STEP)
        return;
    if (stream->held_size <= within_quota(MOST_FOR_STREAM) &&
        amount_due() <= granted + ALWAYS_GRANTED)
        return;
    struct writer notice;
    write_header(&notice, MESSAGE_STREAM_IS_FULL, 0);
    encode_stream_is_full_request(&notice, &(struct stream_is_full_request){stream->object.id});
    outbox_send(&notice);
}

void backlog_add(const struct message *message)
{
    if (message->number == MESSAGE_EVENT_RECORD && event_is_awaited(message->handles[1]))
        event_renew(message->handles[1]);
    struct held *held = malloc(sizeof *held + message->fields.size);
    if (!held)
        session_end("out of memory for the commands that wait");
    *held = (struct held){.number = ++last_number, .message = *message};
    held->message.fields.data = memcpy(held->fields, message->fields.data, message->fields.size);
    for (size_t i = 0; i < MOST_LEADING_HANDLES && commands[message->number].handles[i]; i++)
        if (!(held->holds[i] = handle_hold(message->handles[i])))
            session_end("out of memory for the commands that wait");
    struct hold *object = object_of(held);
    if (object && follows_object(message->number))
        held->follows = object->last_change;
    if (object && changes_object(message->number))
        object->last_change = held->number;
    if (message->number == MESSAGE_EVENT_RECORD)
        event_forget_capture(message->handles[1]);
    if (is_library_call(message->number))
        latest_library_stream = message->stream;
    size += size_of(held);
    charge_growth();
    if (message->stream &&
        !(message->number == MESSAGE_STREAM_SYNCHRONIZE && is_legacy(message->stream)))
        add_to_stream(message->stream, held);
    else
        list_append(&syncs, &held->link);
}

/* The guest may have given the ids to other objects since. */
static bool offer(struct held *held, bool (*try_to_serve)(const struct message *))
{
    struct binding present[MOST_LEADING_HANDLES];
    size_t count = 0;
    for (; count < MOST_LEADING_HANDLES && held->holds[count]; count++)
        present[count] = handle_lend(held->holds[count]);
    bool served = try_to_serve(&held->message);
    while (count--)
        handle_take_back(held->holds[count], present[count]);
    return served;
}

static void drop(struct held *held)
{
    struct hold *object = object_of(held);
    if (object && changes_object(held->message.number))
        object->last_served = max_u64(object->last_served, held->number);
    size -= size_of(held);
    for (size_t i = 0; i < MOST_LEADING_HANDLES && held->holds[i]; i++) {
        if (hold_will_destroy(held->holds[i])) {
            gate_end_batch();
            context_enter(held->holds[i]->object->context);
        }
        hold_release(held->holds[i]);
    }
    free(held);
}

/* It leaves its list once it has no more, and may then be gone. */
static bool advance_stream(struct stream *stream, struct list *served,
                           bool (*try_to_serve)(const struct message *))
{
    bool any = false, more = true;
    while (more && !outbox_overflowing() && is_next(stream) &&
           offer(first_in(stream), try_to_serve)) {
        struct held *held = (struct held *)list_pop(&stream->held);
        stream->held_size -= size_of(held);
        more = !list_empty(&stream->held);
        if (!more)
            list_remove(&stream->held_link);
        drop(held);
        any = true;
    }
    if (any && more) {
        list_remove(&stream->held_link);
        list_append(served, &stream->held_link);
    }
    return any;
}

static bool advance_streams(struct list *streams, bool (*try_to_serve)(const struct message *))
{
    bool any = false;
    const struct list *last = streams->previous;
    for (struct list *link = streams->next, *next; link != streams; link = next) {
        next = link == last ? streams : link->next;
        any |= advance_stream(stream_at(link), streams, try_to_serve);
    }
    return any;
}

static bool sync_may_go(const struct held *held)
{
    const struct object *object = held->holds[0]->object;
    if (object->type == HANDLE_EVENT)
        return object_is_ready(held);
    if (object->type == HANDLE_STREAM)
        return !follows_implicitly((const struct stream *)object, held->number);
    return !context_has_earlier(object->context, held->number);
}

static bool advance_syncs(bool (*try_to_serve)(const struct message *))
{
    bool any = false;
    const struct hold *stuck = NULL; /* its later syncs will fare no better */
    for (struct list *link = syncs.next, *next; link != &syncs; link = next) {
        next = link->next;
        struct held *held = (struct held *)link;
        if (held->holds[0] == stuck)
            continue;
        if (!sync_may_go(held) || !offer(held, try_to_serve)) {
            stuck = held->holds[0];
            continue;
        }
        list_remove(link);
        drop(held);
        any = true;
    }
    return any;
}

bool backlog_advance(bool (*try_to_serve)(const struct message *message), bool is_pressed)
{
    gate_end_batch();
    gate_begin_review(is_pressed, is_pressed ? awaiting_status : NULL);
    streams_use_stand_ins(false);
    bool any = advance_streams(&legacy_streams, try_to_serve);
    any |= advance_streams(&other_streams, try_to_serve);
    any |= advance_syncs(try_to_serve);
    gate_end_review();
    streams_use_stand_ins(true);
    if (amount_due() < charge.size)
        charge_force(&charge, amount_due());
    granted = min_u64(granted, charge.size);
    return any;
}

CUresult handle_stream_await_room(struct call *call,
                                  const struct stream_await_room_request *request)
{
    (void)call, (void)request;
    return CUDA_SUCCESS;
}
