/* One of the guest's commands while it is served, and its answer. */
#pragma once

#include "base/error.h"
#include "generated/messages.h"

/* From a handler that has done nothing yet. Its command will be served again. */
#define STATUS_MUST_WAIT ((CUresult)1023)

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
    MOST_COMMANDS = 256,
    MOST_LEADING_HANDLES = 3,
};

struct command {
    const char *name;
    bool blocking;
    CUresult (*serve)(struct call *call, struct reader *reader);
    enum handle_type handles[MOST_LEADING_HANDLES]; /* of the fields that it starts with */
};

/* Makes the context of a checked handle current. */
CUresult call_enter(struct call *call, uint32_t handle);

/* Returns the status, with a line for the guest's user that names the cause and the remedy. */
CUresult call_fail(struct call *call, CUresult status, const char *format, ...) PRINTF_LIKE(3);

/* Empties the reply, for a job to fill in. */
struct writer *call_begin_reply(struct call *call);

/* Records a blocking call's latency and sends its reply. From any thread. */
void call_send_reply(const struct call *call);

/* Sends the reply, or reports a queued command's failure. */
void call_answer(struct call *call, CUresult status);
