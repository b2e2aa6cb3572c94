/*
 * How vgpud starts a relay, with the descriptors below:
 *   vgpu-relay tls|bare CALLER
 *
 * Over TLS, the relay first sends vgpud a struct key that holds only a tenant's name. vgpud fills
 * in the secret, or hangs up. Then the relay asks for a channel as a local program does, and gets
 * one of that tenant's.
 */
#pragma once

#include "base/clock.h"

enum {
    RELAY_DAEMON_FD = 3,
    RELAY_STREAM_FD = 4,
    RELAY_REFUSALS_FD = 5
};

/* Who was refused, and why. All relays write these to one pipe, so that vgpud can limit the log. */
struct relay_refusal {
    char text[1024];
};

/* How long a caller has to show that it is a guest. */
#define ADMISSION_TIME (3 * SECOND)
