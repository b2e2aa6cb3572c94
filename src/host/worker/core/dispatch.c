#include "host/worker/core/dispatch.h"

#include "base/clock.h"
#include "host/worker/core/handles.h"
#include "host/worker/core/session.h"
#include "host/worker/core/tenant.h"

void dispatch_read(struct message *message, struct reader reader)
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
    bool has_subject = message->is_sound && command->handles[0];
    message->subject = has_subject ? handle_get(message->handles[0]) : NULL;
}

bool dispatch_run(const struct message *message)
{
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
    if (!call.adopted)
        call_answer(&call, status);
    return true;
}
