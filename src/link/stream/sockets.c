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
#include "channel/absence.h"

/* vgpud serves nobody while it looks up a name. */
#define LISTEN_LOOKUP_TIME (500 * MILLISECOND)

bool socket_wait(int fd, short events, uint64_t deadline)
{
    for (uint64_t now; (now = clock_now()) < deadline;) {
        struct timespec left = to_timespec(deadline - now);
        if (ppoll(&(struct pollfd){fd, events, 0}, 1, &left, NULL) > 0)
            return true;
    }
    return false;
}

/* The request is static because the resolver goes on writing to it after we have given up. */
static int look_up(const char *host, const char *port, uint64_t deadline, struct addrinfo **found)
{
    static const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    static struct gaicb request;
    static char name[NI_MAXHOST], service[NI_MAXSERV];
    if (gai_error(&request) == EAI_INPROGRESS)
        return EAI_AGAIN;
    if (request.ar_result)
        freeaddrinfo(request.ar_result);
    snprintf(name, sizeof name, "%s", host);
    snprintf(service, sizeof service, "%s", port);
    request = (struct gaicb){.ar_name = name, .ar_service = service, .ar_request = &hints};
    int status = getaddrinfo_a(GAI_NOWAIT, (struct gaicb *[]){&request}, 1, NULL);
    if (status)
        return status;
    while ((status = gai_error(&request)) == EAI_INPROGRESS) {
        if (clock_now() >= deadline)
            return EAI_AGAIN;
        nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL);
    }
    *found = request.ar_result;
    request.ar_result = NULL;
    return status;
}

static struct addrinfo *resolve(const struct address *address, uint64_t deadline,
                                struct error *error)
{
    const struct addrinfo numeric = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    char port[16];
    snprintf(port, sizeof port, "%u", address->port);
    struct addrinfo *found = NULL;
    int status = getaddrinfo(address->host, port, &numeric, &found);
    if (status)
        status = look_up(address->host, port, deadline, &found);
    if (!status)
        return found;
    fail(error,
         "cannot look up %s: %s. " HOST_IS_UNREACHABLE " knows that name, or use an IP address.",
         address->host, gai_strerror(status));
    return NULL;
}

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

int stream_listen(const struct address *address, struct error *error)
{
    if (address->kind == ADDRESS_UNIX)
        return unix_listen(&address->local, error);
    int fd = -1;
    if (address->kind == ADDRESS_VSOCK) {
        struct sockaddr_vm name = {
            .svm_family = AF_VSOCK, .svm_cid = VMADDR_CID_ANY, .svm_port = address->port};
        fd = listen_at((struct sockaddr *)&name, sizeof name);
    } else {
        struct addrinfo *found = resolve(address, clock_now() + LISTEN_LOOKUP_TIME, error);
        if (!found)
            return -1;
        for (const struct addrinfo *one = found; one; one = one->ai_next)
            if ((fd = listen_at(one->ai_addr, one->ai_addrlen)) >= 0 || errno == EADDRINUSE)
                break;
        freeaddrinfo(found);
    }
    if (fd < 0)
        fail(error, "cannot listen on %s: %s. %s", address->text, strerror(errno),
             remedy_for(errno, listen_remedy(address, errno)));
    return fd;
}

static int connect_to(const struct sockaddr *name, socklen_t size, uint64_t deadline)
{
    int fd = open_socket(name->sa_family);
    if (fd < 0 || connect(fd, name, size) == 0)
        return fd;
    int cause = errno;
    if (cause == EINPROGRESS && !socket_wait(fd, POLLOUT, deadline))
        cause = ETIMEDOUT;
    else if (cause == EINPROGRESS)
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof cause});
    return cause ? close_with(fd, cause) : fd;
}

/* An address that swallows packets gets only half of the time, so that the next has a chance. */
static int connect_to_any(const struct addrinfo *list, uint64_t deadline)
{
    int fd = -1;
    for (; list && fd < 0; list = list->ai_next)
        fd = connect_to(list->ai_addr, list->ai_addrlen,
                        list->ai_next ? (clock_now() + deadline) / 2 : deadline);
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

int stream_connect(const struct address *address, uint64_t deadline, struct error *error)
{
    int fd;
    if (address->kind == ADDRESS_UNIX) {
        fd = connect_to((const struct sockaddr *)&address->local, sizeof address->local, deadline);
    } else if (address->kind == ADDRESS_VSOCK) {
        struct sockaddr_vm name = {
            .svm_family = AF_VSOCK, .svm_cid = address->cid, .svm_port = address->port};
        fd = connect_to((struct sockaddr *)&name, sizeof name, deadline);
    } else {
        struct addrinfo *found = resolve(address, deadline, error);
        if (!found)
            return -1;
        fd = connect_to_any(found, deadline);
        freeaddrinfo(found);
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
