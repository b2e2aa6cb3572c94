#include "host/worker/core/dismissal.h"

#include <stdio.h>

#include "base/clock.h"
#include "generated/messages.h"
#include "host/worker/core/outbox.h"
#include "host/worker/core/session.h"
#include "host/worker/core/tenant.h"

void dismissal_explain(CUresult status, const char *reason)
{
    struct writer notice;
    write_header(&notice, MESSAGE_FAILURE, 0);
    encode_failure_request(&notice, &(struct failure_request){status, {reason, strlen(reason)}});
    outbox_send(&notice);
    /* For a relay to pass it on. */
    struct timespec nap = to_timespec(50 * MILLISECOND);
    nanosleep(&nap, NULL);
}

void dismissal_obey(void)
{
    char reason[sizeof tenant.rules->dismissal];
    snprintf(reason, sizeof reason, "%.*s", (int)sizeof reason - 1, tenant.rules->dismissal);
    if (*reason)
        dismissal_explain(STATUS_DISCONNECTED, reason);
    session_end(NULL);
}
