/*
 * Carries a channel's three rings over a connection. The guest's pump stands in for the worker, and
 * the host's for the guest process. The caller owns the channel and the connection.
 *
 * A pump sends only bytes for which the other has promised room, so it can always go on reading,
 * and a full ring holds up no other.
 *
 * A record starts with a little-endian u32: the ring in bits 0-3, the kind in bits 4-7, and a count
 * in bits 8-31. The rings are 0 (commands), 1 (replies) and 2 (urgent). The kinds are:
 *
 *   0  keep-alive, all zero, after a second with nothing to send
 *   1  data: count bytes of the ring follow
 *   2  credit: the peer may send count more bytes of the ring. Each ring starts with none
 *   3  from the host, on ring 0: the limit on silence is now count times 10 ms, or none for 0
 *   4  goodbye, on ring 0: count is 1 if the peer was silent for too long
 */
#pragma once

#include "channel/channel.h"
#include "link/stream/connection.h"

enum pump_side {
    PUMP_IN_GUEST,
    PUMP_ON_HOST,
};

#define USUAL_SILENCE_LIMIT (600 * SECOND)
/* A healthy peer speaks every second. After this long, it is paused, cut off or gone. */
#define NOTABLE_SILENCE (3 * SECOND)

/* Another process may share it. Times are in nanoseconds. */
struct silence {
    _Atomic uint64_t limit;  /* 0 for none. It may change on the host, which tells the guest */
    _Atomic uint64_t length; /* so far, without the time for which this end was paused itself */
    _Atomic uint64_t began;  /* by clock_since_boot */
};

/*
 * Returns true once either end has hung up, or false if one was silent for too long or broke the
 * rules. In a guest it tells the program of a silence, and of why it failed.
 */
bool pump_run(struct channel *channel, struct connection *connection, enum pump_side side,
              struct silence *silence, struct error *error);
