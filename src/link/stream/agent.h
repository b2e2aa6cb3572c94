/*
 * The guest's end of stream channels. Each program that connects gets a region, and a process that
 * pumps it through a connection of its own. Those processes end with the agent.
 */
#pragma once

#include "base/address.h"
#include "channel/reception.h"
#include "link/stream/key.h"

/*
 * Serves until stop_fd is readable. The key is for TLS alone. The caller owns it and the
 * reception.
 * A quiet agent shares its programs' stderr, so it leaves refusals for them to print.
 */
void stream_agent_run(const struct address *server, const struct key *key,
                      struct reception *reception, int stop_fd, bool quiet);
