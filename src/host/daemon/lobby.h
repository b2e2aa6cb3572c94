/*
 * Connections that have no worker yet. A local program gets one as soon as it asks. Anything else
 * that speaks is handed to a relay, which asks on its behalf once it has proved to be a guest.
 * The lobby owns the connections, and never waits for one.
 */
#pragma once

#include "host/daemon/listener.h"

bool lobby_init(struct error *error);

void lobby_accept(struct listener *listener);

/* Drops the callers of a listener that is closing. */
void lobby_turn_away(const struct listener *listener);

/* Answers those that waited for a place, and drops the slow. Returns when more will be due. */
uint64_t lobby_tick(void);
