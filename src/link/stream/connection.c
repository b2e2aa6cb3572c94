#include "link/stream/connection.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "link/stream/sockets.h"

static ssize_t tls_outcome(const SSL *tls, int result)
{
    if (result > 0)
        return result;
    int cause = SSL_get_error(tls, result);
    return cause == SSL_ERROR_WANT_READ || cause == SSL_ERROR_WANT_WRITE ? 0 : -1;
}

static ssize_t bare_outcome(ssize_t result)
{
    if (result > 0)
        return result;
    return result < 0 && (errno == EAGAIN || errno == EINTR) ? 0 : -1;
}

ssize_t connection_read(struct connection *connection, void *data, size_t size)
{
    if (connection->tls)
        return tls_outcome(connection->tls, SSL_read(connection->tls, data, (int)size));
    return bare_outcome(recv(connection->fd, data, size, MSG_DONTWAIT));
}

static void cork(const struct connection *connection, int on)
{
    setsockopt(connection->fd, IPPROTO_TCP, TCP_CORK, &on, sizeof on);
}

/* Each record would otherwise be a packet of its own, which costs more than its encryption. */
static ssize_t write_records(struct connection *connection, const uint8_t *data, size_t size)
{
    bool several = size > SSL3_RT_MAX_PLAIN_LENGTH;
    if (several)
        cork(connection, 1);
    size_t done = 0;
    ssize_t put;
    do {
        SSL *tls = connection->tls;
        put = tls_outcome(tls, SSL_write(tls, data + done, (int)(size - done)));
        done += put > 0 ? put : 0;
    } while (put > 0 && done < size);
    if (several)
        cork(connection, 0);
    return put < 0 ? put : (ssize_t)done;
}

ssize_t connection_write(struct connection *connection, const void *data, size_t size)
{
    if (connection->tls)
        return write_records(connection, data, size);
    return bare_outcome(send(connection->fd, data, size, MSG_DONTWAIT | MSG_NOSIGNAL));
}

static bool move_all(struct connection *connection, short direction, uint8_t *data, size_t size,
                     uint64_t deadline)
{
    for (size_t done = 0; done < size;) {
        ssize_t moved = direction == POLLIN
                            ? connection_read(connection, data + done, size - done)
                            : connection_write(connection, data + done, size - done);
        if (moved < 0 || (!moved && !socket_wait(connection->fd, direction, deadline))) {
            errno = moved < 0 ? ECONNRESET : ETIMEDOUT;
            return false;
        }
        done += moved;
    }
    return true;
}

bool connection_read_all(struct connection *connection, void *data, size_t size, uint64_t deadline)
{
    return move_all(connection, POLLIN, data, size, deadline);
}

bool connection_write_all(struct connection *connection, const void *data, size_t size,
                          uint64_t deadline)
{
    return move_all(connection, POLLOUT, (uint8_t *)data, size, deadline);
}

void connection_close(struct connection *connection)
{
    SSL_free(connection->tls);
    close(connection->fd);
    *connection = (struct connection){.fd = -1};
}
