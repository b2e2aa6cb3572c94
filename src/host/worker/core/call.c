#include "host/worker/core/call.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "host/worker/core/console.h"
#include "host/worker/core/context.h"
#include "host/worker/core/outbox.h"
#include "host/worker/core/tenant.h"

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

struct writer *call_begin_reply(struct call *call)
{
    write_reply_header(&call->reply, call->tag, CUDA_SUCCESS);
    return &call->reply;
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
