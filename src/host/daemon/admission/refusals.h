/* Bounds what callers that fail to get in can cost, in relays and in log lines. Others pay nothing.
 */
#pragma once

#include "host/daemon/admission/listener.h"
#include "link/stream/sockets.h"

/* Returns the descriptor, which stays ours, to which relays write their refusals, or -1. */
int refusals_init(struct error *error);

/* Notes that a relay was started for this source in vain. */
void refusals_count(const struct listener *listener, const struct peer *peer);

/* Whether this source may have a relay now. */
bool refusals_allow_relay(const struct listener *listener, const struct peer *peer);
