#include "host/worker/cuda/streams/backlog.h"

#include <stdlib.h>

#include "generated/handlers.h"
#include "host/worker/core/outbox.h"
#include "host/worker/core/session.h"
#include "host/worker/core/tenant.h"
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

/* Where the command that is pressing waits for a change. */
static const struct gate_queue *awaited;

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

/* A device's contexts share its legacy stream. */
static bool any_before(const struct list *streams, CUdevice device, uint64_t number, bool all)
{
    for (struct list *link = streams->next; link != streams; link = link->next) {
        const struct stream *stream = stream_at(link);
        if ((all || stream->is_blocking || stream_is_legacy(stream)) &&
            stream->object.context->device == device && first_in(stream)->number < number)
            return true;
    }
    return false;
}

/* Whether CUDA puts the stream's command after held ones of other streams, with no event. */
static bool follows_implicitly(const struct stream *stream, uint64_t number)
{
    CUdevice device = stream->object.context->device;
    if (!stream->is_blocking && !stream_is_legacy(stream))
        return false;
    return any_before(&legacy_streams, device, number, false) ||
           (stream_is_legacy(stream) && any_before(&other_streams, device, number, false));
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

static struct hold *object_of(const struct held *held)
{
    return held->holds[stream_of(&held->message) ? 1 : 0];
}

static bool object_is_ready(const struct held *held)
{
    return !held->follows || object_of(held)->last_served >= held->follows;
}

bool backlog_has_work_of(const struct context *context)
{
    return context_has_earlier(context, UINT64_MAX);
}

bool backlog_changes(uint32_t id)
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
            struct meter *meter = stream->gate.meter;
            struct meter_snapshot snapshot = meter_take_snapshot(meter, stream->gate.lane);
            if (snapshot.has_company && !snapshot.is_stalled && is_next(stream) &&
                meter_take_snapshot(meter, NULL).front)
                return true;
        }
    }
    return false;
}

enum standing backlog_usual_standing(const struct message *message)
{
    const struct stream *stream = stream_of(message);
    if (!stream || stream->stand_in ||
        (context_enter(stream->object.context) == CUDA_SUCCESS && stream_is_capturing(stream)))
        return STANDING_FREE;
    bool is_behind = !list_empty(&stream->held) || follows_implicitly(stream, UINT64_MAX) ||
                     (ordering_of(message)->follows_object && backlog_changes(message->handles[1]));
    return is_behind ? STANDING_BEHIND : STANDING_FREE;
}

enum standing backlog_standing_beside_kernels(const struct message *message)
{
    (void)message;
    return could_strand_a_kernel() ? STANDING_PRESSING : STANDING_FREE;
}

enum standing backlog_standing_after_change(const struct message *message)
{
    if (!backlog_changes(message->handles[0]))
        return STANDING_FREE;
    awaited = &((const struct stream *)handle_held(message->handles[0])->changed_in)->gate;
    return STANDING_PRESSING;
}

enum standing backlog_standing(const struct message *message)
{
    const struct ordering *ordering = ordering_of(message);
    awaited = NULL;
    if (!message->is_sound)
        return STANDING_FREE;
    return ordering->standing ? ordering->standing(message) : backlog_usual_standing(message);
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
        list_append(stream_is_legacy(stream) ? &legacy_streams : &other_streams,
                    &stream->held_link);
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
    const struct ordering *ordering = ordering_of(message);
    if (ordering->before_holding)
        ordering->before_holding(message);
    struct held *held = malloc(sizeof *held + message->fields.size);
    if (!held)
        session_end("out of memory for the commands that wait");
    *held = (struct held){.number = ++last_number, .message = *message};
    held->message.fields.data = memcpy(held->fields, message->fields.data, message->fields.size);
    for (size_t i = 0; i < MOST_LEADING_HANDLES && commands[message->number].handles[i]; i++)
        if (!(held->holds[i] = handle_hold(message->handles[i])))
            session_end("out of memory for the commands that wait");
    struct hold *object = object_of(held);
    if (object && ordering->follows_object)
        held->follows = object->last_change;
    if (object && ordering->changes_object) {
        object->last_change = held->number;
        object->changed_in = message->subject;
    }
    size += size_of(held);
    charge_growth();
    struct stream *stream = stream_of(message);
    if (stream && !(ordering->only_waits && stream_is_legacy(stream)))
        add_to_stream(stream, held);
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
    if (object && ordering_of(&held->message)->changes_object)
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
    if (ordering_of(&held->message)->follows_object)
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
    gate_begin_review(is_pressed, is_pressed ? awaited : NULL);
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

static enum standing standing_for_room(const struct message *message)
{
    return list_empty(&stream_of(message)->held) ? STANDING_FREE : backlog_usual_standing(message);
}

ORDERINGS({MESSAGE_STREAM_AWAIT_ROOM, .places = places_none, .standing = standing_for_room})
