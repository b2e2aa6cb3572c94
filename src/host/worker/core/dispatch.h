/*
 * Reads the guest's commands, runs their handlers and answers. It never waits for the device:
 * what cannot go there yet is left to the backlog.
 */
#pragma once

#include "base/error.h"
#include "generated/messages.h"

/* One command in progress. */
struct call {
    const struct command *command;
    uint32_t tag;
    uint64_t began;          /* by the clock, if it is blocking */
    bool adopted;            /* a job has taken a copy, and will answer */
    bool answered;           /* that job's thread has sent the reply */
    struct context *context; /* of the command's first handle */
    struct error explanation;
    struct writer reply;
};

enum {
    MOST_LEADING_HANDLES = 2
};

struct command {
    const char *name;
    bool blocking;
    CUresult (*serve)(struct call *call, struct reader *reader);
    enum handle_type handles[MOST_LEADING_HANDLES]; /* of the fields that it starts with */
};

/* A command as it has arrived. Only its leading handles have been read. */
struct message {
    uint16_t number;
    bool is_sound; /* they name objects of the right types */
    uint32_t tag;
    uint32_t handles[MOST_LEADING_HANDLES];
    struct stream *stream; /* if it is sound, and the first of them is one */
    uint64_t began;
    struct bytes fields;
};

/* Generated from the schema, and indexed by message number. */
extern const struct command commands[];
extern const size_t command_count;

/* Makes the context of a checked handle current. */
CUresult call_enter(struct call *call, uint32_t handle);

/* Returns the status, with a line for the guest's user that names the cause and the remedy. */
CUresult call_fail(struct call *call, CUresult status, const char *format, ...) PRINTF_LIKE(3);

/* Records a blocking call's latency and sends its reply. From any thread. */
void call_send_reply(const struct call *call);

/* Sends the reply, or reports a queued command's failure. */
void call_answer(struct call *call, CUresult status);

/* Serves the held commands whose time has come. Between two commands. True if there were any. */
bool dispatch_review_backlog(void);

_Noreturn void dispatch_forever(void);
