#include "channel/grant.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/address.h"
#include "base/unix_socket.h"
#include "channel/absence.h"

#define GRANT_MAGIC UINT64_C(0x3168632d75706776) /* "vgpu-ch1", which also fixes the layout */
/* A long wait is counted in these, so that a pause of this machine uses up only one. */
#define STEP (250 * MILLISECOND)
#define SAY_SO_AFTER (5 * SECOND)
#define SAY_SO_IN_LINE_AFTER (120 * SECOND)

enum {
    MOST_TRIES = 4
};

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

/* Those that wait in a backlog can hear nothing, but they can see the time of the socket's file. */
static void show_progress(int socket)
{
    struct sockaddr_un address = {0};
    socklen_t size = sizeof address - 1;
    if (getsockname(socket, (struct sockaddr *)&address, &size) == 0 && *address.sun_path)
        utimensat(AT_FDCWD, address.sun_path, NULL, AT_SYMLINK_NOFOLLOW);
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
    show_progress(socket);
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
    for (;;) {
        uint64_t now = clock_now();
        struct timespec left = to_timespec(deadline - min_u64(now, deadline));
        if (ppoll(&(struct pollfd){socket, POLLIN, 0}, 1, &left, NULL) > 0)
            return true;
        if (now >= deadline)
            return false;
    }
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

/* If this fails, a refusal may be waiting. */
static bool send_request(int socket)
{
    return send(socket, &(uint64_t){GRANT_MAGIC}, sizeof(uint64_t), MSG_DONTWAIT | MSG_NOSIGNAL) >
           0;
}

static bool take_grant(int socket, uint64_t deadline, struct channel *channel,
                       struct bus_address *bus, struct error *error)
{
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

bool grant_ask(int socket, uint64_t deadline, struct channel *channel, struct bus_address *bus,
               struct error *error)
{
    send_request(socket);
    return take_grant(socket, deadline, channel, bus, error);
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
                skip_doorbells(socket) && receive_grant(socket, 0, &grant, &fd, &unused) && unit;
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

struct wait {
    const char *server;
    struct sockaddr_un address;
    uint64_t patience, waited, stalled;
    struct timespec last_grant;
    bool says_so;
};

static bool has_served_another(struct wait *wait)
{
    struct stat file;
    if (stat(wait->address.sun_path, &file) < 0)
        return false;
    bool has_changed = memcmp(&file.st_mtim, &wait->last_grant, sizeof file.st_mtim) != 0;
    wait->last_grant = file.st_mtim;
    return has_changed && wait->waited;
}

/* After a step in vain. */
static bool goes_on(struct wait *wait)
{
    wait->stalled = has_served_another(wait) ? 0 : wait->stalled + STEP;
    wait->waited += STEP;
    if (wait->says_so && (wait->stalled >= SAY_SO_AFTER || wait->waited >= SAY_SO_IN_LINE_AFTER)) {
        log_line("vgpu", "waiting for %s, which did not answer at once. It may be busy or stopped.",
                 wait->server);
        wait->says_so = false;
    }
    return wait->stalled < wait->patience;
}

/* Only a live server's full backlog makes a caller wait. */
static int connect_patiently(struct wait *wait)
{
    int socket;
    while ((socket = unix_connect(&wait->address, STEP)) < 0 && errno == ETIMEDOUT) {
        if (!goes_on(wait)) {
            errno = ETIMEDOUT;
            break;
        }
    }
    return socket;
}

/* A server drops connections that are slow to ask, and a starved machine makes any of them slow. */
static bool was_dropped(int socket, bool has_asked, uint64_t began)
{
    char first;
    return clock_now() - began >= STEP / 2 &&
           (!has_asked || recv(socket, &first, 1, MSG_PEEK | MSG_DONTWAIT) <= 0);
}

static bool request(struct wait wait, struct channel *channel, struct bus_address *bus,
                    struct error *error)
{
    if (!unix_address_parse(wait.server, &wait.address, error))
        return false;
    for (int tries = 1;; tries++) {
        uint64_t began = clock_now();
        int socket = connect_patiently(&wait);
        if (socket < 0)
            return fail(error, "cannot reach %s: %s. %s", wait.server, strerror(errno),
                        remedy_for(errno, connect_remedy(errno)));
        bool has_asked = send_request(socket), has_news;
        while (!(has_news = readable_before(socket, clock_now() + STEP)) && goes_on(&wait))
            continue;
        if (!has_news || tries == MOST_TRIES || !was_dropped(socket, has_asked, began))
            return take_grant(socket, 0, channel, bus, error) ||
                   fail_context(error, "no GPU from %s", wait.server);
        close(socket);
    }
}

bool grant_request(const char *server, struct channel *channel, struct bus_address *bus,
                   struct error *error)
{
    return request((struct wait){server, .patience = GRANT_PATIENCE, .says_so = true}, channel, bus,
                   error);
}

bool grant_request_within(const char *server, uint64_t patience, struct channel *channel,
                          struct bus_address *bus, struct error *error)
{
    return request((struct wait){server, .patience = max_u64(patience, LEAST_PATIENCE)}, channel,
                   bus, error);
}
