/* The one guest process that this worker serves, and what the handshake settled. */
#pragma once

#include "channel/channel.h"

struct session {
    struct channel channel;
    const char *backend_name;
    bool greeted;
    uint32_t device_count;
    bool has_had_context; /* or has asked for one */
    uint64_t arena;       /* its address on both sides; 0 until claimed */
};

extern struct session session;

/* Ends the process, and with it all that the guest held. A reason goes to the log. */
_Noreturn void session_end(const char *reason);

/* The same, for a guest that broke the protocol. */
_Noreturn void session_refuse(const char *reason);
