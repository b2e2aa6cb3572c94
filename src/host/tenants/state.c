#include "host/tenants/state.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/paths.h"
#include "base/remove_tree.h"
#include "base/unix_socket.h"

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
    char path[PATH_MAX], current[PATH_MAX] = "";
    if (!path_as_typed(given, path, error))
        return fail_context(error, "--state");
    if (*path != '/' && !getcwd(current, sizeof current))
        return fail(error, "cannot name the current folder: %s. Give --state an absolute path.",
                    strerror(errno));
    return join(state, current, path, error);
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

bool state_remove_tenant_folder(const struct state *state, const char *tenant, struct error *error)
{
    char folder[PATH_MAX];
    state_tenant_folder(state, tenant, folder);
    return remove_tree(folder) ||
           fail(error, "cannot remove the folder %.300s: %s. Delete it.", folder, strerror(errno));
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

static bool read_to_end(int fd, struct buffer *text)
{
    char piece[4096];
    ssize_t length;
    while ((length = recv(fd, piece, sizeof piece, 0)) != 0)
        if (length < 0 ? errno != EINTR : !buffer_append(text, piece, length))
            return false;
    return text->size && buffer_append(text, "", 1);
}

bool state_ask(const struct state *state, const char *request, char **answer, struct error *error)
{
    *answer = NULL;
    int fd = connect_to_admin(state);
    if (fd < 0)
        return errno == ENOENT || errno == ECONNREFUSED ||
               fail(error, "cannot reach its admin socket: %s. %s", strerror(errno),
                    remedy_for(errno,
                               errno == EACCES ? "Run this as vgpud's user." : "Restart it."));
    struct buffer text = {0};
    if (send(fd, request, strlen(request), MSG_NOSIGNAL) == (ssize_t)strlen(request) &&
        read_to_end(fd, &text))
        *answer = (char *)text.data;
    else
        buffer_free(&text);
    close(fd);
    return *answer ||
           fail(error, "it did not answer. Check that it is not stopped, or restart it.");
}

bool state_announce_change(const struct state *state, const char *kind, const char *tenant,
                           bool *heard, struct error *error)
{
    char request[128], *answer;
    snprintf(request, sizeof request, "%s%.64s", kind, tenant);
    bool done = state_ask(state, request, &answer, error) &&
                (!answer || !strcmp(answer, ADMIN_DONE) || fail(error, "%s", answer));
    *heard = answer;
    free(answer);
    return done;
}
