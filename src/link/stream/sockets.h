/* The unix, vsock and TCP sockets under streams. All are non-blocking, and callers own them. */
#pragma once

#include "base/address.h"

struct peer {
    char name[64]; /* the machine that called, for logs and for telling callers apart */
    uint32_t cid;  /* over vsock */
};

/* Each returns a socket, or -1. A vsock listener takes every CID: the caller checks the peer's. */
int stream_listen(const struct address *address, struct error *error);
int stream_connect(const struct address *address, uint64_t deadline, struct error *error);

/* Sets errno on failure. */
int stream_accept(int listener, struct peer *peer);

/* After a failed accept. If the connection stays queued, logs why and pauses, lest a loop spin. */
void accept_recover(const char *program);

/* False if the deadline comes first. */
bool socket_wait(int fd, short events, uint64_t deadline);
