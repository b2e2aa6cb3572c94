#include "link/stream/agent.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "channel/grant.h"
#include "link/stream/dialer.h"
#include "link/stream/pump.h"
#include "link/stream/sockets.h"

#define FIRST_ANNOUNCING_GAP (250 * MILLISECOND)
#define LONGEST_ANNOUNCING_GAP (4 * SECOND)

/* A change of the file needs no restart. A pipe cannot be read twice. */
static void reread_key(struct stream_agent *agent)
{
    struct stat file;
    struct key key;
    struct error ignored;
    if (agent->key_file && stat(agent->key_file, &file) == 0 && S_ISREG(file.st_mode) &&
        key_read(agent->key_file, &key, &ignored))
        agent->key = key;
}

/* As fork, but the child is no server, and ends with the agent. */
static pid_t start_child(const struct stream_agent *agent)
{
    pid_t parent = getpid(), pid = fork();
    if (pid != 0)
        return pid;
    close(agent->reception->listener);
    reception_close(agent->reception);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
        _exit(EXIT_FAILURE);
    return 0;
}

static void refuse(const struct stream_agent *agent, int socket, const struct error *error)
{
    if (!agent->quiet)
        log_line("vgpu agent", "%s", error->text);
    grant_refuse(socket, error->text);
}

/* The process ends after this, which releases everything. */
static bool carry(const struct stream_agent *agent, int socket)
{
    struct error error;
    struct connection connection;
    struct region region;
    if (!dial_for_program(&agent->key, &connection, &error) ||
        !region_create(&region, CHANNEL_SPARSE_REGION, &error)) {
        refuse(agent, socket, &error);
        dialer_finish_lookup();
        return false;
    }
    struct channel channel;
    struct silence silence = {.limit = USUAL_SILENCE_LIMIT};
    bool ended_well = !grant_send(socket, &region, CHANNEL_PRIVATE_ARENA, NULL) ||
                      (channel_open(&channel, socket, region, CHANNEL_PRIVATE_ARENA, &error) &&
                       pump_run(&channel, &connection, PUMP_IN_GUEST, &silence, &error));
    if (!ended_well && !agent->quiet)
        log_line("vgpu agent", "dropped a connection to %s: %s", agent->server->text, error.text);
    connection_close(&connection);
    return ended_well;
}

static void serve_one(struct stream_agent *agent)
{
    int socket = reception_next(agent->reception);
    if (socket < 0) {
        accept_recover("vgpu agent");
        return;
    }
    reread_key(agent);
    pid_t pid = start_child(agent);
    if (pid == 0)
        _exit(carry(agent, socket) ? EXIT_SUCCESS : EXIT_FAILURE);
    if (pid < 0) {
        struct error error;
        fail(&error, "the agent cannot start a process: %s. Check its limit on processes.",
             strerror(errno));
        refuse(agent, socket, &error);
    }
    close(socket);
}

/* So that the host frees what an earlier boot held, even if no program comes. */
static _Noreturn void announce_boot(struct stream_agent *agent)
{
    /* The program that a quiet agent was started for is about to do it. */
    uint64_t gap = agent->quiet ? LONGEST_ANNOUNCING_GAP / 2 : 0;
    do {
        poll(NULL, 0, (int)(gap / MILLISECOND));
        gap = min_u64(max_u64(2 * gap, FIRST_ANNOUNCING_GAP), LONGEST_ANNOUNCING_GAP);
        reread_key(agent);
    } while (!dial_to_announce(&agent->key));
    _exit(EXIT_SUCCESS);
}

bool stream_agent_run(struct stream_agent *agent, int stop_fd, struct error *error)
{
    signal(SIGPIPE, SIG_IGN);
    /* The kernel then reaps the children. */
    signal(SIGCHLD, SIG_IGN);
    if (!dialer_init(agent->server, error))
        return false;
    if (start_child(agent) == 0)
        announce_boot(agent);
    struct pollfd fds[] = {{stop_fd, POLLIN, 0}, {agent->reception->fd, POLLIN, 0}};
    while (!fds[0].revents)
        if (poll(fds, COUNT_OF(fds), -1) > 0 && !fds[0].revents)
            serve_one(agent);
    return true;
}
