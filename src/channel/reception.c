#include "channel/reception.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "channel/grant.h"

static bool watch(const struct reception *reception, int fd)
{
    struct epoll_event event = {EPOLLIN, {.fd = fd}};
    return epoll_ctl(reception->fd, EPOLL_CTL_ADD, fd, &event) == 0;
}

bool reception_open(struct reception *reception, int listener, struct error *error)
{
    *reception = (struct reception){.fd = epoll_create1(EPOLL_CLOEXEC), .listener = listener};
    if (reception->fd >= 0 && watch(reception, listener))
        return true;
    fail(error, "cannot wait for programs: %s. %s", strerror(errno),
         remedy_for(errno, "Check this machine's memory."));
    reception_close(reception);
    return false;
}

static void forget(struct reception *reception, int socket)
{
    epoll_ctl(reception->fd, EPOLL_CTL_DEL, socket, NULL);
    unsigned kept = 0;
    for (unsigned i = 0; i < reception->count; i++)
        if (reception->silent[i] != socket)
            reception->silent[kept++] = reception->silent[i];
    reception->count = kept;
}

/* Returns it if it has asked meanwhile. Otherwise it is refused. */
static int let_oldest_go(struct reception *reception)
{
    int socket = reception->silent[0];
    forget(reception, socket);
    if (grant_is_requested(socket))
        return socket;
    grant_refuse(socket, "too many connections are waiting at the agent. Try again, and check its "
                         "limit on open files.");
    close(socket);
    return -1;
}

static int nothing_yet(void)
{
    errno = EAGAIN;
    return -1;
}

static int take_connection(struct reception *reception)
{
    int socket = descriptors_accept(reception->listener, NULL, NULL, SOCK_CLOEXEC);
    if (socket < 0 && (errno != EMFILE || !reception->count))
        return -1;
    if (socket >= 0 && grant_is_requested(socket))
        return socket;
    bool is_full = socket < 0 || reception->count >= descriptors_for_waiting(MOST_SILENT_PROGRAMS);
    int asker = is_full ? let_oldest_go(reception) : -1;
    if (socket >= 0 && watch(reception, socket))
        reception->silent[reception->count++] = socket;
    else if (socket >= 0)
        close(socket);
    return asker >= 0 ? asker : nothing_yet();
}

int reception_next(struct reception *reception)
{
    struct epoll_event event;
    if (epoll_wait(reception->fd, &event, 1, 0) != 1)
        return nothing_yet();
    int socket = event.data.fd;
    if (socket == reception->listener)
        return take_connection(reception);
    forget(reception, socket);
    if (grant_is_requested(socket))
        return socket;
    grant_refuse(socket, "this is an agent's socket, which serves only programs. Give --server "
                         "the host's address.");
    close(socket);
    return nothing_yet();
}

void reception_close(struct reception *reception)
{
    while (reception->count)
        close(reception->silent[--reception->count]);
    if (reception->fd >= 0)
        close(reception->fd);
    reception->fd = -1;
}
