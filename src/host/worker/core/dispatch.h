/* Reads one of the guest's commands, and runs its handler. When that is, others decide. */
#pragma once

#include "host/worker/core/call.h"

/* A command as it has arrived. Only its leading handles have been read. */
struct message {
    uint16_t number;
    bool is_sound; /* they name objects of the right types */
    uint32_t tag;
    uint32_t handles[MOST_LEADING_HANDLES];
    struct object *subject; /* the first one's, if it is sound and has one */
    uint64_t began;
    struct bytes fields;
};

/* Generated from the schema, and indexed by message number. */
extern const struct command commands[];
extern const size_t command_count;

/* Counts it too. The message keeps pointing to the reader's bytes. */
void dispatch_read(struct message *message, struct reader reader);

/* Answers it, unless a job will. False if the handler has said that it must wait. */
bool dispatch_run(const struct message *message);
