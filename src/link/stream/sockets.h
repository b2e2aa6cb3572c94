/* The unix, vsock and TCP sockets under streams. All are non-blocking, and callers own them. */
#pragma once

#include "link/stream/lookup.h"
#include "link/stream/patience.h"

struct peer {
    char name[64]; /* the machine that called, for logs and for telling callers apart */
    uint32_t cid;  /* over vsock */
};

/*
 * Each returns a socket, or -1. The IP addresses are those of a TCP address's host. A vsock
 * listener takes every CID: the caller checks the peer's.
 */
int stream_listen(const struct address *address, const struct ip_addresses *ips,
                  struct error *error);
int stream_connect(const struct address *address, const struct ip_addresses *ips,
                   struct patience *patience, struct error *error);

/* Sets errno on failure. */
int stream_accept(int listener, struct peer *peer);

/* After a failed accept. If the connection stays queued, logs why and pauses, lest a loop spin. */
void accept_recover(const char *program);
