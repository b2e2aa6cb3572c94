#include "host/worker/core/session.h"

#include <unistd.h>

#include "host/worker/core/tenant.h"

struct session session;

void session_end(const char *reason)
{
    if (reason)
        log_line("vgpud", "worker %d: %s", getpid(), reason);
    /* Not exit(): the driver's own clean-up would wait for kernels that may never end. */
    _exit(reason ? 1 : 0);
}

void session_refuse(const char *reason)
{
    tenant_note_fault(FAULT_PROTOCOL);
    session_end(reason);
}
