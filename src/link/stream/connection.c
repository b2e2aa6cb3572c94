#include "link/stream/connection.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

/* From Linux 6.15. An older one refuses it, and lets the gap grow to its two minutes. */
#ifndef TCP_RTO_MAX_MS
#define TCP_RTO_MAX_MS 44
#endif

enum {
    SHORT_RESEND_GAP_MS = 1000,
    USUAL_RESEND_GAP_MS = 120 * 1000,
    /* Beyond any limit on silence. TCP's own is some 15 minutes, or what a sysctl makes it. */
    LONGEST_RESENDING_MS = 7 * 24 * 3600 * 1000,
};

static ssize_t note_end(struct connection *connection, bool was_reset)
{
    if (connection->end == CONNECTION_OPEN)
        connection->end = was_reset ? CONNECTION_RESET : CONNECTION_CLOSED;
    return -1;
}

static ssize_t tls_outcome(struct connection *connection, int result)
{
    if (result > 0)
        return result;
    int cause = SSL_get_error(connection->tls, result);
    if (cause == SSL_ERROR_WANT_READ || cause == SSL_ERROR_WANT_WRITE)
        return 0;
    return note_end(connection, cause == SSL_ERROR_SYSCALL && errno == ECONNRESET);
}

static ssize_t bare_outcome(struct connection *connection, ssize_t result)
{
    if (result > 0)
        return result;
    return result < 0 && (errno == EAGAIN || errno == EINTR) ? 0 : note_end(connection, false);
}

ssize_t connection_read(struct connection *connection, void *data, size_t size)
{
    if (connection->tls)
        return tls_outcome(connection, SSL_read(connection->tls, data, (int)size));
    return bare_outcome(connection, recv(connection->fd, data, size, MSG_DONTWAIT));
}

static void set_tcp_option(const struct connection *connection, int name, int value)
{
    if (connection->tls)
        setsockopt(connection->fd, IPPROTO_TCP, name, &value, sizeof value);
}

void connection_outlast_silence(const struct connection *connection)
{
    set_tcp_option(connection, TCP_USER_TIMEOUT, LONGEST_RESENDING_MS);
}

void connection_pace_resending(const struct connection *connection, bool peer_is_silent)
{
    /* With nothing in flight, as with no route, TCP counts 15 tries, and haste would end it. */
    struct tcp_info tcp = {0};
    if (peer_is_silent && connection->tls)
        getsockopt(connection->fd, IPPROTO_TCP, TCP_INFO, &tcp, &(socklen_t){sizeof tcp});
    set_tcp_option(connection, TCP_RTO_MAX_MS,
                   tcp.tcpi_unacked ? SHORT_RESEND_GAP_MS : USUAL_RESEND_GAP_MS);
}

/* Each record would otherwise be a packet of its own, which costs more than its encryption. */
static ssize_t write_records(struct connection *connection, const uint8_t *data, size_t size)
{
    bool several = size > SSL3_RT_MAX_PLAIN_LENGTH;
    if (several)
        set_tcp_option(connection, TCP_CORK, 1);
    size_t done = 0;
    ssize_t put;
    do {
        put = tls_outcome(connection, SSL_write(connection->tls, data + done, (int)(size - done)));
        done += put > 0 ? put : 0;
    } while (put > 0 && done < size);
    if (several)
        set_tcp_option(connection, TCP_CORK, 0);
    return put < 0 ? put : (ssize_t)done;
}

ssize_t connection_write(struct connection *connection, const void *data, size_t size)
{
    if (connection->tls)
        return write_records(connection, data, size);
    return bare_outcome(connection, send(connection->fd, data, size, MSG_DONTWAIT | MSG_NOSIGNAL));
}

static bool move_all(struct connection *connection, short direction, uint8_t *data, size_t size,
                     struct patience *patience)
{
    for (size_t done = 0; done < size;) {
        ssize_t moved = direction == POLLIN
                            ? connection_read(connection, data + done, size - done)
                            : connection_write(connection, data + done, size - done);
        if (moved < 0 || (!moved && !patience_wait(patience, connection->fd, direction))) {
            errno = moved < 0 ? ECONNRESET : ETIMEDOUT;
            return false;
        }
        done += moved;
    }
    return true;
}

bool connection_read_all(struct connection *connection, void *data, size_t size,
                         struct patience *patience)
{
    return move_all(connection, POLLIN, data, size, patience);
}

bool connection_write_all(struct connection *connection, const void *data, size_t size,
                          struct patience *patience)
{
    return move_all(connection, POLLOUT, (uint8_t *)data, size, patience);
}

void connection_close(struct connection *connection)
{
    set_tcp_option(connection, TCP_USER_TIMEOUT, 0);
    SSL_free(connection->tls);
    close(connection->fd);
    *connection = (struct connection){.fd = -1};
}
