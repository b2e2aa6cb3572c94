#include "link/pci/agent.h"

#include <errno.h>
#include <poll.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "link/pci/slices.h"

/* For a free slice, or a host that seems down. Less than LEAST_PATIENCE, so that all learn why. */
#define LONGEST_WAIT (1500 * MILLISECOND)
/* Before a program is told that the device is unusable: vgpud may be repairing its header. */
#define REPAIR_WAIT (150 * MILLISECOND)
#define WAITING_TICK (2 * MILLISECOND)
#define SEARCH_INTERVAL (3 * SECOND)
/* A wait that overruns by more was a pause of the VM, which is not held against anyone. */
#define LONGEST_OVERRUN (500 * MILLISECOND)

enum {
    MOST_WAITING = 64
};

/*
 * The agent holds the device only while a slice is in use. So it costs nothing in an idle VM, and
 * each first program finds the device anew, with a module that has been loaded in the meantime.
 */
struct agent {
    const char *device, *direct_user;
    struct reception *reception;
    int stop_fd;
    struct slices slices;
    bool quiet, attached, has_pumped;
    uint64_t now, looked_at; /* the time without pauses, and the clock at its last advance */
    bool searching;          /* for the log's sake, as the last attempt failed */
    struct client waiting[MOST_WAITING];
    unsigned waiting_count;
    struct throttle log;
    struct error status; /* the last one that was logged */
};

static void advance_time(struct agent *agent, uint64_t timeout)
{
    uint64_t clock = clock_now();
    agent->now += min_u64(clock - agent->looked_at, timeout + LONGEST_OVERRUN);
    agent->looked_at = clock;
}

static void announce(struct agent *agent, const struct error *status)
{
    if (!strcmp(status->text, agent->status.text))
        return;
    agent->status = *status;
    if (!agent->quiet)
        log_line("vgpu agent", "%s", status->text);
}

static void attach(struct agent *agent)
{
    struct slices *slices = &agent->slices;
    struct error status;
    agent->attached = slices_open(slices, agent->device, &agent->log, &status);
    slices->quiet = agent->quiet;
    agent->searching = !agent->attached;
    if (agent->attached)
        snprintf(status.text, sizeof status.text, "using %s", slices->claims.device.description);
    announce(agent, &status);
}

static void mention_pumping(struct agent *agent)
{
    if (!agent->has_pumped && !agent->quiet)
        log_line("vgpu agent",
                 "copying a program's calls, which is slower, since its user may not map the whole "
                 "device. Load the " VGPU_GUEST_DRIVER
                 " module, or name the user in --direct-user.");
    agent->has_pumped = true;
}

static void seat_waiting(struct agent *agent, uint64_t now)
{
    unsigned kept = 0;
    for (unsigned i = 0; i < agent->waiting_count; i++) {
        struct client client = agent->waiting[i];
        uint64_t deadline = client.deadline - (agent->attached ? 0 : LONGEST_WAIT - REPAIR_WAIT);
        if (now < deadline) {
            if (!agent->attached || !slices_take(&agent->slices, client))
                agent->waiting[kept++] = client;
            else if (slices_pump_for(&agent->slices, &client))
                mention_pumping(agent);
            continue;
        }
        if (agent->attached) {
            struct error reason;
            slices_explain_wait(&agent->slices, &reason);
            slices_refuse(&agent->slices, &client, reason.text);
        } else {
            /* The log has this already. */
            grant_refuse(client.socket, agent->status.text);
        }
        close(client.socket);
    }
    agent->waiting_count = kept;
}

/* Returns the time until the next tick, or 0 if only a new program can bring work. */
static uint64_t tick(struct agent *agent)
{
    struct slices *slices = &agent->slices;
    if (!agent->attached && (agent->searching || agent->waiting_count))
        attach(agent);
    uint64_t now = agent->now;
    if (agent->attached)
        slices_listen(slices, now);
    seat_waiting(agent, now);
    if (!agent->attached)
        return agent->waiting_count ? REPAIR_WAIT : agent->searching ? SEARCH_INTERVAL : 0;

    slices_publish(slices);
    if (agent->waiting_count || slices_await_host(slices))
        return WAITING_TICK;
    if (!slices_are_settled(slices))
        return HEARTBEAT;
    slices_close(slices);
    agent->attached = false;
    return 0;
}

/* Looked up each time, since a service's user may be made after the agent has started. */
static bool is_direct_user(const char *name, uid_t user)
{
    char number[16];
    snprintf(number, sizeof number, "%u", user);
    if (!name)
        return false;
    if (!strcmp(name, number))
        return true;
    const struct passwd *entry = getpwnam(name);
    return entry && entry->pw_uid == user;
}

static bool is_trusted(const struct agent *agent, int socket)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.uid == 0 || peer.uid == geteuid() || is_direct_user(agent->direct_user, peer.uid));
}

static void accept_client(struct agent *agent)
{
    int socket = reception_next(agent->reception);
    if (socket >= 0) {
        agent->waiting[agent->waiting_count++] =
            (struct client){socket, agent->now + LONGEST_WAIT, is_trusted(agent, socket)};
        return;
    }
    if (errno == EAGAIN || errno == ECONNABORTED || errno == EINTR)
        return;
    if (throttle_allows(&agent->log, clock_now()))
        log_line("vgpu agent", "cannot accept a program: %s. Raise the limit on open files.",
                 strerror(errno));
    /* The connection stays queued, and would keep the loop spinning. */
    poll(NULL, 0, REPAIR_WAIT / MILLISECOND);
}

enum outcome {
    GO_ON,
    STOP,
    FAILED
};

static enum outcome wait_for_events(struct agent *agent, uint64_t timeout)
{
    struct pollfd fds[2 + MOST_SLICES] = {
        {agent->stop_fd, POLLIN, 0},
        {agent->waiting_count < MOST_WAITING ? agent->reception->fd : -1, POLLIN, 0}};
    struct pollfd *lifelines = fds + 2;
    unsigned count = agent->attached ? agent->slices.count : 0;
    for (unsigned i = 0; i < count; i++)
        lifelines[i] = (struct pollfd){slices_socket(&agent->slices, i), POLLIN | POLLRDHUP, 0};

    struct timespec limit = to_timespec(timeout);
    if (ppoll(fds, 2 + count, timeout ? &limit : NULL, NULL) < 0)
        return errno == EINTR ? GO_ON : FAILED;
    advance_time(agent, timeout);
    if (fds[0].revents)
        return STOP;
    for (unsigned i = 0; i < count; i++)
        if (lifelines[i].revents & ~POLLIN)
            slices_release(&agent->slices, i);
        else if (lifelines[i].revents)
            slices_hear(&agent->slices, i, agent->now);
    if (fds[1].revents)
        accept_client(agent);
    return GO_ON;
}

bool pci_agent_run(const char *device, const char *direct_user, struct reception *reception,
                   int stop_fd, bool quiet, struct error *error)
{
    struct agent agent = {.device = device,
                          .direct_user = direct_user,
                          .now = clock_now(),
                          .looked_at = clock_now(),
                          .reception = reception,
                          .stop_fd = stop_fd,
                          .quiet = quiet,
                          .searching = true,
                          .log = LOG_THROTTLE};
    enum outcome outcome = GO_ON;
    while (outcome == GO_ON)
        outcome = wait_for_events(&agent, tick(&agent));
    if (outcome == FAILED)
        fail(error, "cannot wait for programs: %s", strerror(errno));
    while (agent.waiting_count)
        close(agent.waiting[--agent.waiting_count].socket);
    if (agent.attached)
        slices_close(&agent.slices);
    return outcome == STOP;
}
