#include "channel/grant.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/address.h"
#include "channel/absence.h"

#define GRANT_MAGIC UINT64_C(0x3168632d75706776) /* "vgpu-ch1", which also fixes the layout */
#define CONNECT_TIMEOUT (500 * MILLISECOND)
#define GRANT_TIMEOUT (1800 * MILLISECOND)
#define SHORTEST_PAUSE SECOND

struct grant {
    uint64_t magic;
    uint64_t offset, size;
    uint32_t flags, reserved;
    struct bus_address bus;
    char refusal[464];
};

union descriptor_space {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

static bool is_any_version(uint64_t magic)
{
    return magic << 8 == GRANT_MAGIC << 8;
}

static int version_of(uint64_t magic)
{
    return (int)(magic >> 56) - '0';
}

static bool send_grant(int socket, struct grant *grant, int fd)
{
    struct iovec part = {grant, sizeof *grant};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    union descriptor_space control = {.bytes = {0}};
    if (fd >= 0) {
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
        control.header.cmsg_len = CMSG_LEN(sizeof fd);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    }
    return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) == sizeof *grant;
}

bool grant_send(int socket, const struct region *region, unsigned flags,
                const struct bus_address *bus)
{
    struct grant grant = {
        .magic = GRANT_MAGIC, .offset = region->offset, .size = region->size, .flags = flags};
    if (bus)
        grant.bus = *bus;
    return send_grant(socket, &grant, region->fd);
}

void grant_refuse(int socket, const char *reason)
{
    struct grant grant = {.magic = GRANT_MAGIC};
    snprintf(grant.refusal, sizeof grant.refusal, "%.463s", *reason ? reason : NO_REASON_GIVEN);
    send_grant(socket, &grant, -1);
}

static bool readable_before(int socket, uint64_t deadline)
{
    for (uint64_t now; (now = clock_now()) < deadline;) {
        struct pollfd fd = {socket, POLLIN, 0};
        struct timespec step = to_timespec(min_u64(deadline - now, SHORTEST_PAUSE / 4));
        if (ppoll(&fd, 1, &step, NULL) > 0)
            return true;
        /* The machine was paused, and the server with it. */
        uint64_t waited = clock_now() - now;
        deadline += waited >= SHORTEST_PAUSE ? waited : 0;
    }
    return false;
}

/* Sets *fd to any descriptor that arrived, on failure too. */
static bool receive_grant(int socket, uint64_t deadline, struct grant *grant, int *fd,
                          struct error *error)
{
    if (!readable_before(socket, deadline))
        return fail(error, NO_ANSWER ". Check that it is not stopped or starved.");
    struct iovec part = {grant, sizeof *grant};
    union descriptor_space control = {.bytes = {0}};
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof *fd)};
    ssize_t received = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (received <= 0)
        return fail(error, HUNG_UP ". Its log says why.");
    if (control.header.cmsg_level == SOL_SOCKET && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(fd, CMSG_DATA(&control.header), sizeof *fd);

    if (grant->magic != GRANT_MAGIC && is_any_version(grant->magic))
        return fail(error,
                    "it speaks channel version %d, and these libraries version %d. Upgrade %s.",
                    version_of(grant->magic), version_of(GRANT_MAGIC),
                    grant->magic > GRANT_MAGIC ? "vgpu's guest libraries"
                                               : "that vgpud or agent, and restart it");
    if (received != sizeof *grant || grant->magic != GRANT_MAGIC)
        return fail(error, "what listens there is not vgpu. Check VGPU_SERVER.");
    if (grant->refusal[0])
        return fail(error, "%.*s", (int)sizeof grant->refusal, grant->refusal);
    if (*fd < 0)
        return fail(error, "the shared memory did not arrive. Raise the limit on open files.");
    return true;
}

bool grant_is_requested(int socket)
{
    uint64_t magic;
    return recv(socket, &magic, sizeof magic, MSG_PEEK | MSG_DONTWAIT) == sizeof magic &&
           is_any_version(magic);
}

bool grant_ask(int socket, uint64_t deadline, struct channel *channel, struct bus_address *bus,
               struct error *error)
{
    /* If this fails, a refusal may be waiting. */
    send(socket, &(uint64_t){GRANT_MAGIC}, sizeof(uint64_t), MSG_DONTWAIT | MSG_NOSIGNAL);
    struct grant grant = {0};
    int fd = -1;
    if (!receive_grant(socket, deadline, &grant, &fd, error)) {
        if (fd >= 0)
            close(fd);
        close(socket);
        return false;
    }
    *bus = grant.bus;
    return channel_open(channel, socket, (struct region){fd, grant.offset, grant.size}, grant.flags,
                        error);
}

/* Waits for an answer, and takes the doorbells that are ahead of it. */
static bool skip_doorbells(int socket)
{
    for (;;) {
        poll(&(struct pollfd){socket, POLLIN, 0}, 1, -1);
        char first;
        ssize_t got = recv(socket, &first, 1, MSG_PEEK | MSG_DONTWAIT);
        if (got > 0 && !first)
            recv(socket, &first, 1, MSG_DONTWAIT);
        else if (got >= 0 || errno != EAGAIN)
            return got > 0;
    }
}

bool grant_ask_about_loan(int socket, struct loan_request request, struct region *unit)
{
    struct grant grant = {0};
    struct error unused;
    int fd = -1;
    bool lent = send(socket, &request, sizeof request, MSG_NOSIGNAL) == sizeof request &&
                skip_doorbells(socket) &&
                receive_grant(socket, clock_now() + GRANT_TIMEOUT, &grant, &fd, &unused) && unit;
    if (!lent && fd >= 0)
        close(fd);
    if (unit)
        *unit = (struct region){lent ? fd : -1, grant.offset, grant.size};
    return lent;
}

static const char *connect_remedy(int cause)
{
    return cause == EACCES
               ? "Give this user write access to the socket, or use a server that it can reach."
           : cause == ETIMEDOUT ? "Since " NO_ANSWER ", check that it is not stopped or starved."
                                : NOBODY_LISTENS;
}

bool grant_request(const char *server, struct channel *channel, struct bus_address *bus,
                   struct error *error)
{
    uint64_t deadline = clock_now() + GRANT_TIMEOUT;
    struct sockaddr_un address;
    if (!unix_address_parse(server, &address, error))
        return false;
    int socket = unix_connect(&address, CONNECT_TIMEOUT);
    if (socket < 0)
        return fail(error, "cannot reach %s: %s. %s", server, strerror(errno),
                    remedy_for(errno, connect_remedy(errno)));
    return grant_ask(socket, deadline, channel, bus, error) ||
           fail_context(error, "no GPU from %s", server);
}
