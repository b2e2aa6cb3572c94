#include "link/stream/sockets.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/vm_sockets.h>

#include "base/clock.h"
#include "base/descriptors.h"
#include "base/unix_socket.h"
#include "channel/absence.h"

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof value);
}

/* Accepted sockets inherit the listener's options. */
static int open_socket(int family)
{
    int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && (family == AF_INET || family == AF_INET6))
        set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    return fd;
}

static int close_with(int fd, int cause)
{
    close(fd);
    errno = cause;
    return -1;
}

static int listen_at(const struct sockaddr *name, socklen_t size)
{
    int fd = open_socket(name->sa_family);
    if (fd < 0)
        return -1;
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    if (name->sa_family == AF_INET6)
        set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    return bind(fd, name, size) == 0 && listen(fd, SOMAXCONN) == 0 ? fd : close_with(fd, errno);
}

static const char *listen_remedy(const struct address *address, int cause)
{
    if (cause == EADDRINUSE)
        return "Stop what listens there, or choose another port.";
    if (cause == EACCES)
        return "Choose a port above 1023.";
    return address->kind == ADDRESS_VSOCK ? "Load the kernel module vhost_vsock."
                                          : "Use one of this host's own addresses, or 0.0.0.0.";
}

int stream_listen(const struct address *address, const struct ip_addresses *ips,
                  struct error *error)
{
    if (address->kind == ADDRESS_UNIX)
        return unix_listen(&address->local, error);
    int fd = -1;
    if (address->kind == ADDRESS_VSOCK) {
        struct sockaddr_vm name = {
            .svm_family = AF_VSOCK, .svm_cid = VMADDR_CID_ANY, .svm_port = address->port};
        fd = listen_at((struct sockaddr *)&name, sizeof name);
    } else {
        for (const union ip_address *ip = ips->list; ip < ips->list + ips->count; ip++)
            if ((fd = listen_at(&ip->any, sizeof *ip)) >= 0 || errno == EADDRINUSE)
                break;
    }
    if (fd < 0)
        fail(error, "cannot listen on %s: %s. %s", address->text, strerror(errno),
             remedy_for(errno, listen_remedy(address, errno)));
    return fd;
}

static int connect_to(const struct sockaddr *name, socklen_t size, struct patience *patience,
                      uint64_t most)
{
    int fd = open_socket(name->sa_family);
    if (fd < 0 || connect(fd, name, size) == 0)
        return fd;
    int cause = errno;
    if (cause == EINPROGRESS && !patience_wait_up_to(patience, most, fd, POLLOUT))
        cause = ETIMEDOUT;
    else if (cause == EINPROGRESS)
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof cause});
    return cause ? close_with(fd, cause) : fd;
}

/* An address that swallows packets gets only half of the time, so that the next has a chance. */
static int connect_to_any(const struct ip_addresses *ips, struct patience *patience)
{
    int fd = -1;
    for (size_t i = 0; i < ips->count && fd < 0; i++)
        fd = connect_to(&ips->list[i].any, sizeof *ips->list, patience,
                        i + 1 < ips->count ? patience_left(patience) / 2 : UINT64_MAX);
    return fd;
}

static const char *connect_remedy(const struct address *address, int cause)
{
    if (cause == ECONNREFUSED || cause == ECONNRESET || cause == ENOENT)
        return HOST_IS_NOT_SERVING;
    if (address->kind != ADDRESS_TLS && (cause == ETIMEDOUT || cause == EAGAIN))
        return "Since " NO_ANSWER ", check that the host is up, and that vgpud is not stopped.";
    if (address->kind == ADDRESS_VSOCK)
        return "Check that this VM has a vsock device and its driver. The host's CID is 2.";
    if (address->kind == ADDRESS_UNIX)
        return "Check that this user may write to the socket, and that vgpud is not stopped.";
    return HOST_IS_UNREACHABLE " and firewalls let this port through.";
}

int stream_connect(const struct address *address, const struct ip_addresses *ips,
                   struct patience *patience, struct error *error)
{
    int fd;
    if (address->kind == ADDRESS_UNIX) {
        fd = connect_to((const struct sockaddr *)&address->local, sizeof address->local, patience,
                        UINT64_MAX);
    } else if (address->kind == ADDRESS_VSOCK) {
        struct sockaddr_vm name = {
            .svm_family = AF_VSOCK, .svm_cid = address->cid, .svm_port = address->port};
        fd = connect_to((struct sockaddr *)&name, sizeof name, patience, UINT64_MAX);
    } else {
        fd = connect_to_any(ips, patience);
    }
    if (fd < 0)
        fail(error, "%s. %s", strerror(errno), remedy_for(errno, connect_remedy(address, errno)));
    return fd;
}

int stream_accept(int listener, struct peer *peer)
{
    union {
        struct sockaddr_storage space;
        struct sockaddr any;
        struct sockaddr_vm vsock;
    } name = {0};
    socklen_t size = sizeof name;
    int fd = descriptors_accept(listener, &name.any, &size, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0)
        return -1;
    *peer = (struct peer){.name = "this host"};
    if (name.any.sa_family == AF_VSOCK) {
        peer->cid = name.vsock.svm_cid;
        snprintf(peer->name, sizeof peer->name, "CID %u", peer->cid);
    } else if (name.any.sa_family != AF_UNIX) {
        getnameinfo(&name.any, size, peer->name, sizeof peer->name, NULL, 0, NI_NUMERICHOST);
    }
    return fd;
}

void accept_recover(const char *program)
{
    if (errno != EMFILE && errno != ENFILE && errno != ENOBUFS && errno != ENOMEM)
        return;
    log_line(program, "cannot accept a connection: %s. Check the limits on open files and memory.",
             strerror(errno));
    struct timespec pause = to_timespec(200 * MILLISECOND);
    nanosleep(&pause, NULL);
}
