/* Reads the guest's commands, runs their handlers and answers. It never waits for the device. */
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

struct command {
    const char *name;
    bool blocking;
    CUresult (*serve)(struct call *call, struct reader *reader);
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

_Noreturn void dispatch_forever(void);
