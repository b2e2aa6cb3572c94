/*
 * A stream of bytes to the other machine, bare or inside TLS. It owns its socket. The process must
 * ignore SIGPIPE.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "link/stream/patience.h"

struct connection {
    int fd;
    struct ssl_st *tls; /* NULL on a bare stream */
    enum {
        CONNECTION_OPEN,
        CONNECTION_CLOSED,
        CONNECTION_RESET, /* over TCP: the other machine no longer knows of it */
    } end;
};

/*
 * Neither waits. Each returns how many bytes it moved, or -1 once the connection is over. A write
 * that moved nothing must be repeated with at least the same bytes.
 */
ssize_t connection_read(struct connection *connection, void *data, size_t size);
ssize_t connection_write(struct connection *connection, const void *data, size_t size);

/* These move all of the bytes. On failure, errno is ETIMEDOUT or ECONNRESET. */
bool connection_read_all(struct connection *connection, void *data, size_t size,
                         struct patience *patience);
bool connection_write_all(struct connection *connection, const void *data, size_t size,
                          struct patience *patience);

/* Keeps TCP from giving up on a silent peer by itself, until the close. */
void connection_outlast_silence(const struct connection *connection);

/* Has TCP resend often while the peer is silent. Call it each second of that, and once after. */
void connection_pace_resending(const struct connection *connection, bool peer_is_silent);

void connection_close(struct connection *connection);
