/* The one guest process that this worker serves, and what the handshake settled. */
#pragma once

#include <cuda.h>

#include "channel/channel.h"

struct session {
    struct channel channel;
    const char *backend_name;
    bool greeted;
    uint32_t device_count;
    bool has_had_context;
    uint64_t arena; /* its address on both sides; 0 until claimed */
};

extern struct session session;

/* Ends the process, and with it all that the guest held. A reason goes to the log. */
_Noreturn void session_end(const char *reason);

/* The same, for a guest that broke the protocol. */
_Noreturn void session_refuse(const char *reason);

/* Tells the guest why this worker is about to end. From any thread. */
void session_say_why(CUresult status, const char *reason);

/* For when vgpud has hung up the bell. Passes on its reason, if it gave one, and ends. */
_Noreturn void session_dismiss(void);
