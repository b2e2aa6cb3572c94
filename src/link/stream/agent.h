/*
 * The guest's end of stream channels. Each program that connects gets a region, and a process that
 * pumps it through a connection of its own. Those processes end with the agent.
 */
#pragma once

#include "base/address.h"
#include "channel/reception.h"
#include "link/stream/key.h"

/* The caller owns all that it points to. */
struct stream_agent {
    const struct address *server;
    struct reception *reception;
    const char *key_file; /* for TLS, and otherwise NULL */
    struct key key;       /* the last good one from that file */
    bool quiet; /* it shares its programs' stderr, so it leaves failures for them to print */
};

/* Serves until stop_fd is readable. */
bool stream_agent_run(struct stream_agent *agent, int stop_fd, struct error *error);
