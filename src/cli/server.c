#include "cli/server.h"

#include <errno.h>
#include <unistd.h>

#include "channel/absence.h"
#include "cli/machine.h"

#define RETRY_INTERVAL (250 * MILLISECOND)
/* Time enough for an agent to give up on a host that takes its connection and does not answer. */
#define AGENTS_PATIENCE (5 * SECOND)

const char *server_default(void)
{
    struct error sign;
    if (server_from_environment())
        return server_from_environment();
    /* A socket in a folder that this user may not enter is a server too. */
    bool has_socket = access(DEFAULT_SOCKET, F_OK) == 0 || errno == EACCES;
    return has_socket || machine_is_guest(&sign) ? DEFAULT_SERVER : NULL;
}

/* Whether it is a guest's own socket, which is missing until its agent, or its host, has started.
 */
static bool is_yet_to_come(const char *socket, const struct error *cause, struct error *sign)
{
    return strstr(cause->text, NOBODY_LISTENS) &&
           !strncmp(socket, "unix:" SOCKET_FOLDER, strlen("unix:" SOCKET_FOLDER)) &&
           machine_is_guest(sign);
}

static bool ask(const char *socket, bool is_private, uint64_t patience, struct bus_address *bus,
                bool *may_come, struct error *error)
{
    struct channel channel;
    struct error cause, sign;
    if (grant_request_within(socket, patience, &channel, bus, &cause)) {
        channel_close(&channel);
        return true;
    }
    bool awaited = is_yet_to_come(socket, &cause, &sign);
    *may_come = awaited || host_is_absent(&cause);
    if (awaited && !strcmp(socket, DEFAULT_SERVER))
        return fail(error, "cannot reach %s, where nothing listens. %s", socket, sign.text);
    const char *named = is_private ? strstr(cause.text, socket) : NULL;
    return fail(error, "%s", named ? named + strlen(socket) + strlen(": ") : cause.text);
}

bool server_answers(const char *socket, bool is_private, struct bus_address *bus,
                    struct error *error)
{
    bool may_come;
    struct error sign;
    uint64_t patience = is_private                ? GRANT_PATIENCE
                        : machine_is_guest(&sign) ? AGENTS_PATIENCE
                                                  : LEAST_PATIENCE;
    return ask(socket, is_private, patience, bus, &may_come, error);
}

static bool keep_asking(const char *socket, bool is_private, bool through_refusals,
                        unsigned seconds, struct error *error)
{
    uint64_t began = clock_now(), deadline = began + seconds * SECOND;
    struct bus_address bus;
    /* The first try is short, so that a wait is told at once. Later ones keep their place in line.
     */
    uint64_t patience = LEAST_PATIENCE;
    for (bool may_come, said = false; !ask(socket, is_private, patience, &bus, &may_come, error);
         said = true) {
        if (!may_come && !through_refusals)
            return false;
        if (!said)
            log_line("vgpu", "waiting for the host, for up to %u s: %s", seconds, error->text);
        bool agent_was_cut_short = is_private && !said && clock_now() - began >= LEAST_PATIENCE;
        if (clock_now() >= deadline && !agent_was_cut_short)
            return fail_context(error, "gave up after %u s", seconds);
        usleep(RETRY_INTERVAL / MICROSECOND);
        patience = max_u64(deadline - min_u64(clock_now(), deadline), AGENTS_PATIENCE);
    }
    return true;
}

bool server_await(const char *socket, bool is_private, unsigned seconds, struct error *error)
{
    return keep_asking(socket, is_private, false, seconds, error);
}

bool server_outwait(const char *socket, unsigned seconds, struct error *error)
{
    return keep_asking(socket, false, true, seconds, error);
}
