#include "host/tenants/state.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/paths.h"

#define ADMIN_TIMEOUT (10 * SECOND)

static bool join(struct state *state, const char *base, const char *rest, struct error *error)
{
    int length = snprintf(state->path, sizeof state->path, "%s%s%s", base, *base ? "/" : "", rest);
    return length < (int)sizeof state->path ||
           fail(error, "the state folder's path is too long. Choose another with --state.");
}

static const char *absolute_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value == '/' ? value : NULL;
}

static bool locate_default(struct state *state, struct error *error)
{
    if (geteuid() == 0)
        return join(state, "", "/var/lib/vgpu", error);
    const char *base = absolute_variable("XDG_STATE_HOME");
    if (base)
        return join(state, base, "vgpu", error);
    const char *home = absolute_variable("HOME");
    const struct passwd *user = home ? NULL : getpwuid(geteuid());
    if (!home && !user)
        return fail(error, "this user has no home folder. Name a state folder with --state.");
    return join(state, home ? home : user->pw_dir, ".local/state/vgpu", error);
}

bool state_locate(const char *given, struct state *state, struct error *error)
{
    if (!given)
        return locate_default(state, error);
    char current[PATH_MAX] = "";
    if (*given != '/' && !getcwd(current, sizeof current))
        return fail(error, "cannot name the current folder: %s. Give --state an absolute path.",
                    strerror(errno));
    return join(state, current, given, error);
}

bool state_create(const struct state *state, struct error *error)
{
    struct error cause;
    return make_folders(state->path, 0700, &cause) ||
           fail(error, "%.400s. Choose another folder with --state.", cause.text);
}

void state_tenant_folder(const struct state *state, const char *tenant, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/tenants/%.64s", state->path, tenant);
}

struct sockaddr_un state_admin_address(int folder)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/admin.sock", folder);
    return address;
}

static int connect_to_admin(const struct state *state)
{
    int folder = open(state->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return -1;
    struct sockaddr_un address = state_admin_address(folder);
    int fd = unix_connect(&address, ADMIN_TIMEOUT);
    int cause = errno;
    close(folder);
    errno = cause;
    return fd;
}

bool state_announce_change(const struct state *state, const char *tenant, bool *heard,
                           struct error *error)
{
    int fd = connect_to_admin(state);
    *heard = fd >= 0;
    if (fd < 0)
        return errno == ENOENT || errno == ECONNREFUSED ||
               fail(error, "cannot reach its admin socket: %s. Restart it.", strerror(errno));
    char request[128];
    int length = snprintf(request, sizeof request, ADMIN_RELOAD "%.64s", tenant);
    *error = (struct error){0};
    if (send(fd, request, length, MSG_NOSIGNAL) != length ||
        recv(fd, error->text, sizeof error->text - 1, MSG_WAITALL) <= 0)
        fail(error, "it did not answer. Check that it is not stopped, or restart it.");
    close(fd);
    return !strcmp(error->text, ADMIN_DONE);
}
