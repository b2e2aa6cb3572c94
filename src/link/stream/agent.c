#include "link/stream/agent.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "channel/grant.h"
#include "link/stream/greeting.h"
#include "link/stream/pump.h"
#include "link/stream/sockets.h"
#include "link/stream/tls.h"

/* Less than a program waits, so that it always learns the cause. */
#define ANSWER_TIME (1400 * MILLISECOND)

static bool reach_host(const struct address *server, const struct key *key, uint64_t deadline,
                       struct connection *connection, struct error *error)
{
    *connection = (struct connection){.fd = stream_connect(server, deadline, error)};
    if (connection->fd >= 0 &&
        (server->kind != ADDRESS_TLS || tls_connect(connection, key, deadline, error)) &&
        greeting_offer(connection, deadline, error))
        return true;
    return fail_context(error, "cannot reach %s", server->text);
}

static bool logs_refusals;

static void refuse(int socket, const struct error *error)
{
    if (logs_refusals)
        log_line("vgpu agent", "%s", error->text);
    grant_refuse(socket, error->text);
}

/* The process ends after this, which releases everything. */
static bool carry(const struct address *server, const struct key *key, int socket,
                  uint64_t deadline)
{
    struct error error;
    struct connection connection;
    struct region region;
    if (!reach_host(server, key, deadline, &connection, &error) ||
        !region_create(&region, CHANNEL_SPARSE_REGION, &error)) {
        refuse(socket, &error);
        return false;
    }
    struct channel channel;
    if (!grant_send(socket, &region, CHANNEL_PRIVATE_ARENA, NULL) ||
        (channel_open(&channel, socket, region, CHANNEL_PRIVATE_ARENA, &error) &&
         pump_run(&channel, &connection, PUMP_IN_GUEST, &error)))
        return true;
    log_line("vgpu agent", "dropped a connection to %s: %s", server->text, error.text);
    return false;
}

static void serve_one(const struct address *server, const struct key *key,
                      struct reception *reception)
{
    uint64_t deadline = clock_now() + ANSWER_TIME;
    int socket = reception_next(reception);
    if (socket < 0) {
        accept_recover("vgpu agent");
        return;
    }
    pid_t agent = getpid(), pid = fork();
    if (pid == 0) {
        close(reception->listener);
        reception_close(reception);
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        bool watched = prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == agent;
        _exit(watched && carry(server, key, socket, deadline) ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    if (pid < 0) {
        struct error error;
        fail(&error, "the agent cannot start a process: %s. Check its limit on processes.",
             strerror(errno));
        refuse(socket, &error);
    }
    close(socket);
}

void stream_agent_run(const struct address *server, const struct key *key,
                      struct reception *reception, int stop_fd, bool quiet)
{
    logs_refusals = !quiet;
    signal(SIGPIPE, SIG_IGN);
    /* The kernel then reaps the children. */
    signal(SIGCHLD, SIG_IGN);
    if (server->kind == ADDRESS_TLS)
        tls_preload();
    struct pollfd fds[] = {{stop_fd, POLLIN, 0}, {reception->fd, POLLIN, 0}};
    while (!fds[0].revents)
        if (poll(fds, COUNT_OF(fds), -1) > 0 && !fds[0].revents)
            serve_one(server, key, reception);
}
