/*
 * Carries a channel's three rings over a connection. The guest's pump stands in for the worker, and
 * the host's for the guest process. The caller owns the channel and the connection.
 *
 * A pump sends only bytes for which the other has promised room, so it can always go on reading,
 * and a full ring holds up no other. docs/links.md describes the records.
 */
#pragma once

#include "channel/channel.h"
#include "link/stream/connection.h"

enum pump_side {
    PUMP_IN_GUEST,
    PUMP_ON_HOST,
};

/* Returns true once either end has hung up, or false if the peer fell silent or broke the rules. */
bool pump_run(struct channel *channel, struct connection *connection, enum pump_side side,
              struct error *error);
