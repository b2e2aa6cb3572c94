#include "link/pci/ring_pump.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/switches.h"
#include "base/thread.h"

struct ring_pump {
    struct channel program, worker; /* named for who is at the other end */
    uint8_t batch[64 * KIB];
};

static bool move(struct ring_pump *pump, struct ring *from, struct channel *target, struct ring *to)
{
    if (!ring_readable(from))
        return false;
    size_t size = ring_read(from, pump->batch, min_u64(sizeof pump->batch, ring_writable(to)));
    if (!size)
        return false;
    ring_write(to, pump->batch, size);
    channel_flush(target, to);
    return true;
}

static bool move_replies(struct ring_pump *pump)
{
    return move(pump, &pump->worker.replies, &pump->program, &pump->program.replies);
}

static bool move_all(struct ring_pump *pump)
{
    bool moved = move(pump, &pump->program.urgent, &pump->worker, &pump->worker.urgent);
    moved |= move(pump, &pump->program.commands, &pump->worker, &pump->worker.commands);
    return move_replies(pump) || moved;
}

/* Whether the pump can do nothing for this ring now. */
static bool begin_sleep(struct ring *from, struct ring *to)
{
    return ring_begin_sleep(from, DOORBELL_SOCKET) || !ring_writable(to);
}

/* The program can ring, but the worker cannot. False once either socket has closed. */
static bool nap(struct ring_pump *pump, const struct backoff *backoff)
{
    struct channel *program = &pump->program, *worker = &pump->worker;
    bool idle = begin_sleep(&program->urgent, &worker->urgent);
    idle &= begin_sleep(&program->commands, &worker->commands);
    struct pollfd fds[] = {{program->socket, POLLIN | POLLRDHUP, 0},
                           {worker->socket, POLLIN | POLLRDHUP, 0}};
    struct timespec timeout = to_timespec(idle ? backoff_nap(backoff) : 0);
    ppoll(fds, COUNT_OF(fds), &timeout, NULL);
    ring_end_sleep(&program->urgent);
    ring_end_sleep(&program->commands);

    char doorbells[64];
    if (fds[0].revents & POLLIN)
        recv(program->socket, doorbells, sizeof doorbells, MSG_DONTWAIT);
    if (fds[1].revents & POLLIN &&
        recv(worker->socket, doorbells, sizeof doorbells, MSG_DONTWAIT) > 0)
        send(program->socket, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    return !((fds[0].revents | fds[1].revents) & ~POLLIN);
}

static void dispose(struct ring_pump *pump)
{
    channel_close(&pump->worker);
    channel_close(&pump->program);
    free(pump);
}

static void *run(void *argument)
{
    struct ring_pump *pump = argument;
    pump->program.may_spin = !shortcut_disabled_here(SHORTCUT_SPIN);
    struct backoff backoff = {0};
    for (bool open = true; open;) {
        if (move_all(pump))
            backoff_restart(&backoff);
        else if (!channel_spin(&pump->program, &pump->program.commands, &backoff))
            open = nap(pump, &backoff);
    }
    /* A worker's last replies may say why it ended. */
    while (move_replies(pump))
        continue;
    dispose(pump);
    return NULL;
}

static bool explain_failure(struct error *error)
{
    return fail(error, "the agent cannot carry this program's calls: %s. %s", strerror(errno),
                remedy_for(errno, "Check its limits on memory and processes."));
}

/* Takes over the socket, but not the region. */
static bool open_side(struct channel *side, int socket, struct region region, unsigned flags,
                      struct error *error)
{
    side->socket = socket;
    if (socket < 0 || (region.fd = fcntl(region.fd, F_DUPFD_CLOEXEC, 0)) < 0)
        return explain_failure(error);
    return channel_open(side, socket, region, flags, error);
}

int ring_pump_start(int program_socket, const struct region *programs, const struct region *slice,
                    struct error *error)
{
    struct ring_pump *pump = malloc(sizeof *pump);
    int ends[2];
    if (!pump || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
        explain_failure(error);
        free(pump);
        return -1;
    }
    pump->program = pump->worker = (struct channel){.region.fd = -1, .socket = -1};
    if (open_side(&pump->worker, ends[1], *slice, CHANNEL_POLLED, error) &&
        open_side(&pump->program, fcntl(program_socket, F_DUPFD_CLOEXEC, 0), *programs, 0, error) &&
        (thread_start("vgpu-pump", run, pump) ||
         fail(error, "the agent cannot start a thread. Check its limit on processes.")))
        return ends[0];
    dispose(pump);
    close(ends[0]);
    return -1;
}
