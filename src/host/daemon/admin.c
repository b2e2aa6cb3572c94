#include "host/daemon/admin.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/daemon/loop.h"
#include "host/daemon/roster.h"
#include "host/tenants/store.h"
#include "link/stream/sockets.h"

static int folder = -1;
static struct watch listener = {.fd = -1};

bool admin_lock(const struct state *state, struct error *error)
{
    if (!store_create(state, error))
        return false;
    folder = open(state->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int lock = folder < 0 ? -1 : openat(folder, "vgpud.lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    /* A record lock, which a child does not inherit, so a new vgpud can start as soon as we die. */
    if (lock >= 0 && lockf(lock, F_TLOCK, 0) == 0)
        return true;
    if (lock >= 0 && (errno == EAGAIN || errno == EACCES))
        return fail(error,
                    "another vgpud is using the state folder %.300s. Stop it, or choose another "
                    "folder with --state.",
                    state->path);
    return fail(error, "cannot lock the state folder %.300s: %s. Choose another with --state.",
                state->path, strerror(errno));
}

static void answer(struct watch *client)
{
    char request[128] = {0};
    if (recv(client->fd, request, sizeof request - 1, MSG_DONTWAIT) > 0) {
        struct error outcome;
        if (strncmp(request, ADMIN_RELOAD, strlen(ADMIN_RELOAD)) != 0)
            fail(&outcome, "it is version " VGPU_VERSION ", which does not know this request. "
                           "Restart it, so that it is as new as the vgpu command.");
        else if (roster_reload(request + strlen(ADMIN_RELOAD), &outcome))
            outcome = (struct error){ADMIN_DONE};
        send(client->fd, outcome.text, strlen(outcome.text), MSG_DONTWAIT);
    }
    loop_close(client);
    free(client);
}

static void take_client(struct watch *watch)
{
    int fd = accept4(watch->fd, NULL, NULL, SOCK_CLOEXEC);
    if (fd < 0) {
        accept_recover("vgpud");
        return;
    }
    struct error ignored;
    struct watch *client = malloc(sizeof *client);
    if (client)
        *client = (struct watch){fd, answer};
    if (!client || !loop_add(client, &ignored)) {
        close(fd);
        free(client);
    }
}

bool admin_listen(struct error *error)
{
    struct sockaddr_un address = state_admin_address(folder);
    mode_t previous = umask(0177);
    listener = (struct watch){unix_listen(&address, error), take_client};
    umask(previous);
    return (listener.fd >= 0 && loop_add(&listener, error)) ||
           fail_context(error, "cannot make admin.sock in the state folder");
}

void admin_close(void)
{
    if (listener.fd < 0)
        return;
    struct sockaddr_un address = state_admin_address(folder);
    unlink(address.sun_path);
    loop_close(&listener);
}
