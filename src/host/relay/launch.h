/*
 * How vgpud starts a relay, with the descriptors below:
 *   vgpu-relay tls|bare CALLER
 *
 * Over TLS, the relay first sends vgpud its caller's struct key_proof. vgpud answers with a struct
 * key, or hangs up. Then the relay asks for a channel as a local program does, and gets one of that
 * tenant's. For an agent that only announces itself, it sends one byte in place of that request,
 * and vgpud hangs up.
 */
#pragma once

#include "link/stream/greeting.h"
#include "link/stream/key.h"
#include "link/stream/pump.h"

enum {
    RELAY_DAEMON_FD = 3,
    RELAY_STREAM_FD = 4,
    RELAY_REFUSALS_FD = 5,
    RELAY_STATUS_FD = 6,
};

/* A memory file that vgpud shares with one relay. vgpud distrusts it. */
struct relay_status {
    struct introduction introduction; /* from the relay, before it asks */
    char tenant[TENANT_NAME_SIZE];    /* from vgpud, before it answers */
    struct silence silence;           /* vgpud writes the limit */
};

/* Who was refused, and why. All relays write these to one pipe, so that vgpud can limit the log. */
struct relay_refusal {
    char text[1024];
};

/* How long a caller has to show that it is a guest. */
#define ADMISSION_TIME (3 * SECOND)
