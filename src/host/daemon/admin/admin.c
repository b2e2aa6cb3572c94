#include "host/daemon/admin/admin.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/descriptors.h"
#include "base/list.h"
#include "base/unix_socket.h"
#include "host/daemon/admin/live_usage.h"
#include "host/daemon/admin/served_tenants.h"
#include "host/daemon/core/loop.h"
#include "host/daemon/monitoring/snapshot.h"
#include "host/tenants/store.h"
#include "link/stream/sockets.h"

#define LOOK_EVERY (2 * SECOND)
#define LONGEST_WAIT_FOR_NAMES (2 * SECOND)
#define MOST_CLIENTS 32

struct client {
    struct list link;
    struct watch watch;
    char *answer; /* NULL until it has asked */
    size_t sent;
    char tenant[TENANT_NAME_SIZE]; /* whose change it has announced */
    struct timer hold;             /* set while it waits, unwatched, for that tenant's names */
};

static int folder = -1;
static struct watch listener = {.fd = -1};
static struct file_id listener_file;
static struct list clients = {&clients, &clients}; /* the oldest first */
static size_t client_count;
static struct timespec store_changed; /* as of the last look */
static struct timer look_timer;

static bool store_has_changed(void)
{
    struct stat file = {0};
    fstatat(folder, STORE_FILE, &file, 0);
    bool changed = memcmp(&file.st_mtim, &store_changed, sizeof store_changed) != 0;
    store_changed = file.st_mtim;
    return changed;
}

bool admin_lock(const struct state *state, struct error *error)
{
    if (!store_create(state, error))
        return false;
    folder = open(state->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    store_has_changed();
    int lock =
        folder < 0 ? -1 : openat(folder, STATE_LOCK_FILE, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    /* A record lock, which a child does not inherit, so a new vgpud can start as soon as we die. */
    if (lock >= 0 && lockf(lock, F_TLOCK, 0) == 0)
        return true;
    if (lock >= 0 && (errno == EAGAIN || errno == EACCES))
        return fail(error,
                    "another vgpud is using the state folder %.300s. Stop it, or choose another "
                    "folder with --state.",
                    state->path);
    return fail(error, "cannot lock the state folder %.300s: %s. %s", state->path, strerror(errno),
                remedy_for(errno, "Choose another with --state."));
}

/* Returns whether there is more to send. */
static bool send_some(struct client *client)
{
    const char *rest = client->answer + client->sent;
    ssize_t sent = send(client->watch.fd, rest, strlen(rest), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0)
        return errno == EAGAIN;
    client->sent += sent;
    return rest[sent];
}

static void dismiss(struct client *client)
{
    list_remove(&client->link);
    client_count--;
    loop_close(&client->watch);
    timer_cancel(&client->hold);
    free(client->answer);
    free(client);
}

static char *answer_served(const char *tenant)
{
    struct error error;
    return strdup(tenant_is_served(tenant, &error) ? ADMIN_DONE : error.text);
}

/* An answer of one line fits an empty socket. */
static void answer_held(struct timer *hold)
{
    struct client *client = CONTAINER_OF(hold, struct client, hold);
    client->answer = answer_served(client->tenant);
    if (client->answer)
        send_some(client);
    dismiss(client);
}

static char *answer_reload(struct client *client, const char *tenant)
{
    struct error error;
    if (!tenants_reload(&error))
        return strdup(error.text);
    if (!tenant_is_being_looked_up(tenant))
        return answer_served(tenant);
    snprintf(client->tenant, sizeof client->tenant, "%.63s", tenant);
    timer_set(&client->hold, clock_now() + LONGEST_WAIT_FOR_NAMES, answer_held);
    return NULL;
}

static char *answer_release(const char *tenant)
{
    struct error error;
    return strdup(tenant_release(tenant, &error) ? ADMIN_DONE : error.text);
}

static char *as_text(json_t *value)
{
    char *text = json_dumps(value, JSON_COMPACT);
    json_decref(value);
    return text;
}

static char *answer_snapshot(const char *rest)
{
    (void)rest;
    return as_text(snapshot_take());
}

static char *answer_usage(const char *rest)
{
    (void)rest;
    return as_text(live_usage_describe());
}

static const struct {
    const char *start;
    char *(*answer)(const char *rest); /* gives text for the caller to free, or NULL */
} requests[] = {
    {ADMIN_SNAPSHOT, answer_snapshot},
    {ADMIN_RELEASE, answer_release},
    {ADMIN_USAGE, answer_usage},
};

static char *answer_unknown(const char *request)
{
    size_t lead = strlen(ADMIN_FAMILY);
    long theirs = strncmp(request, ADMIN_FAMILY, lead) ? -1 : strtol(request + lead, NULL, 10);
    struct error error;
    if (theirs < 0 || theirs == ADMIN_VERSION)
        fail(&error, "it is version " VGPU_VERSION ", which does not know this request. Restart "
                     "it, so that it is as new as the vgpu command.");
    else
        fail(&error, "it speaks admin version %d, and the vgpu command version %ld. Upgrade %s.",
             ADMIN_VERSION, theirs,
             theirs > ADMIN_VERSION ? "vgpud, and restart it" : "the vgpu command");
    return strdup(error.text);
}

static char *hear_request(struct client *client)
{
    char request[128] = {0};
    if (recv(client->watch.fd, request, sizeof request - 1, MSG_DONTWAIT) <= 0)
        return NULL;
    if (!strncmp(request, ADMIN_RELOAD, strlen(ADMIN_RELOAD)))
        return answer_reload(client, request + strlen(ADMIN_RELOAD));
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        if (!strncmp(request, requests[i].start, strlen(requests[i].start)))
            return requests[i].answer(request + strlen(requests[i].start));
    return answer_unknown(request);
}

static void dismiss_oldest(void)
{
    static const char reason[] = "too many connections are waiting at its admin socket. Try again.";
    struct client *client = (struct client *)list_pop(&clients);
    if (!client->answer)
        send(client->watch.fd, reason, strlen(reason), MSG_DONTWAIT | MSG_NOSIGNAL);
    dismiss(client);
}

static void serve_client(struct watch *watch)
{
    struct client *client = CONTAINER_OF(watch, struct client, watch);
    if (!client->answer)
        client->answer = hear_request(client);
    if (timer_is_set(&client->hold))
        loop_remove(watch);
    else if (client->answer && send_some(client))
        loop_await_room(watch);
    else
        dismiss(client);
}

static void take_client(struct watch *watch)
{
    int fd = descriptors_accept(watch->fd, NULL, NULL, SOCK_CLOEXEC);
    if (fd < 0) {
        if (errno == EMFILE && client_count)
            dismiss_oldest();
        else
            accept_recover("vgpud");
        return;
    }
    if (client_count >= descriptors_for_waiting(MOST_CLIENTS))
        dismiss_oldest();
    struct error ignored;
    struct client *client = malloc(sizeof *client);
    if (!client) {
        close(fd);
        return;
    }
    *client = (struct client){.watch = {fd, serve_client}};
    list_append(&clients, &client->link);
    client_count++;
    if (!loop_add(&client->watch, &ignored))
        dismiss(client);
}

static bool open_socket(struct error *error)
{
    struct sockaddr_un address = state_admin_address(folder);
    mode_t previous = umask(0177);
    listener = (struct watch){unix_listen(&address, error), take_client};
    umask(previous);
    listener_file = listener.fd >= 0 ? file_id_at(address.sun_path) : (struct file_id){0};
    return (listener.fd >= 0 && loop_add(&listener, error)) ||
           fail_context(error, "cannot make admin.sock in the state folder");
}

static void restore_socket(void)
{
    static struct error logged;
    struct sockaddr_un address = state_admin_address(folder);
    if (file_is_at(listener_file, address.sun_path))
        return;
    admin_close();
    struct error error = {""};
    if (!open_socket(&error) && strcmp(error.text, logged.text) != 0)
        log_line("vgpud", "%s", error.text);
    logged = error;
}

/* A change that cannot be read now, as for want of descriptors, is tried again at each look. */
static void follow_store(void)
{
    static struct error logged;
    struct error error = {""};
    if ((store_has_changed() || *logged.text) && tenants_reload(&error))
        error = (struct error){""};
    if (*error.text && strcmp(error.text, logged.text) != 0)
        log_line("vgpud", "cannot follow the state folder: %s", error.text);
    logged = error;
}

static void look_at_folder(struct timer *timer)
{
    timer_set(timer, clock_now() + LOOK_EVERY, look_at_folder);
    restore_socket();
    follow_store();
}

static void end_holds(void)
{
    FOR_EACH (struct client, client, &clients)
        if (timer_is_set(&client->hold) && !tenant_is_being_looked_up(client->tenant))
            timer_set(&client->hold, SOON, answer_held);
}

bool admin_listen(struct error *error)
{
    tenants_after_lookup(end_holds);
    timer_set(&look_timer, clock_now() + LOOK_EVERY, look_at_folder);
    return open_socket(error);
}

void admin_close(void)
{
    if (listener.fd < 0)
        return;
    struct sockaddr_un address = state_admin_address(folder);
    if (file_is_at(listener_file, address.sun_path))
        unlink(address.sun_path);
    loop_close(&listener);
}
