#include "host/daemon/admission/relays.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/paths.h"
#include "host/daemon/admission/reboots.h"
#include "host/daemon/admission/refusals.h"
#include "host/daemon/core/children.h"
#include "host/daemon/core/confinement.h"
#include "host/relay/launch.h"

#define REVIEW_EVERY (250 * MILLISECOND)

struct relay {
    struct list link;
    pid_t pid;
    struct relay_status *status;
    struct account *account; /* NULL until it is known */
    struct boot *boot;       /* if it carries a program, and its guest has a boot id */
};

static char program[PATH_MAX];
static int refusals_fd;
static struct list relays = {&relays, &relays};
static struct timer review_timer;

bool relays_init(struct error *error)
{
    refusals_fd = refusals_init(error);
    return refusals_fd >= 0 && path_beside_program("../lib/vgpu/host/vgpu-relay", program, error);
}

static struct relay *find(pid_t pid)
{
    FOR_EACH (struct relay, relay, &relays)
        if (relay->pid == pid)
            return relay;
    return NULL;
}

static pid_t start_program(const struct address *address, const struct peer *peer, int connection,
                           int socket, int status, struct error *error)
{
    char name[sizeof address->text + 100];
    if (address->kind == ADDRESS_VSOCK)
        snprintf(name, sizeof name, "%s on vsock port %u", peer->name, address->port);
    else
        snprintf(name, sizeof name, "a caller from %s on %s", peer->name, address->text);
    const char *argv[] = {"vgpu-relay", address->kind == ADDRESS_TLS ? "tls" : "bare", name, NULL};
    struct child_plan plan = {
        .role = "relay",
        .program = program,
        .argv = argv,
        .fds = {{socket, RELAY_DAEMON_FD},
                {connection, RELAY_STREAM_FD},
                {refusals_fd, RELAY_REFUSALS_FD},
                {status, RELAY_STATUS_FD}},
        .fd_count = 4,
        .sandbox = confinement_of_relay(),
    };
    return child_start(&plan, error);
}

pid_t relay_start(const struct address *address, const struct peer *peer, int connection,
                  int socket, struct error *error)
{
    struct region file;
    if (!region_create(&file, sizeof(struct relay_status), error))
        return -1;
    struct relay *relay = malloc(sizeof *relay);
    void *status = mmap(NULL, file.size, PROT_READ | PROT_WRITE, MAP_SHARED, file.fd, 0);
    pid_t pid = -1;
    if (relay && status != MAP_FAILED) {
        madvise(status, file.size, MADV_DONTFORK);
        pid = start_program(address, peer, connection, socket, file.fd, error);
    } else {
        fail(error, "out of memory");
    }
    close(file.fd);
    if (pid > 0) {
        *relay = (struct relay){.pid = pid, .status = status};
        list_append(&relays, &relay->link);
        return pid;
    }
    if (status != MAP_FAILED)
        munmap(status, file.size);
    free(relay);
    return -1;
}

bool relay_is_announcing(pid_t pid)
{
    const struct relay *relay = find(pid);
    return relay && relay->status->introduction.purpose == STREAM_FOR_ANNOUNCEMENT;
}

static void note_alive(const struct relay *relay)
{
    if (relay->boot)
        reboots_note_alive(&relay->account->boots, relay->boot, relay->status->silence.began);
}

static void leave_boot(struct relay *relay)
{
    if (relay->boot)
        relay->boot->streams--;
    relay->boot = NULL;
}

/* Repeats until each boot that seems over has either spoken or been silent for a while. */
static void drop_restarted(struct timer *timer)
{
    FOR_EACH (const struct relay, relay, &relays)
        note_alive(relay);
    FOR_EACH (struct relay, relay, &relays) {
        if (!relay->boot || !boot_seems_over(relay->boot))
            continue;
        if (relay->status->silence.length < NOTABLE_SILENCE) {
            timer_set(timer, clock_now() + REVIEW_EVERY, drop_restarted);
            continue;
        }
        log_line("vgpud", "tenant %s: dropped a program from %s, since its machine has restarted",
                 relay->account->key.tenant, relay->boot->peer.name);
        child_kill(relay->pid);
        leave_boot(relay);
    }
}

void relay_belongs_to(pid_t pid, struct account *account, const struct peer *peer)
{
    struct relay *relay = find(pid);
    if (!relay)
        return;
    relay->account = account;
    relay->status->silence.limit = account->limits.silence;
    memcpy(relay->status->tenant, account->key.tenant, sizeof relay->status->tenant);
    struct introduction introduction = relay->status->introduction;
    struct boot *boot =
        reboots_note(&account->boots, &introduction.identity, peer, clock_since_boot());
    if (boot && introduction.purpose == STREAM_FOR_PROGRAM) {
        relay->boot = boot;
        boot->streams++;
    }
    timer_set(&review_timer, SOON, drop_restarted);
}

void relays_set_silence_limit(const struct account *account, uint64_t limit)
{
    FOR_EACH (struct relay, relay, &relays)
        if (relay->account == account)
            relay->status->silence.limit = limit;
}

void relays_forget(struct account *account)
{
    FOR_EACH (struct relay, relay, &relays) {
        if (relay->account == account) {
            leave_boot(relay);
            relay->account = NULL;
        }
    }
    reboots_forget(&account->boots);
}

void relays_child_ended(pid_t pid)
{
    struct relay *relay = find(pid);
    if (!relay)
        return;
    note_alive(relay);
    leave_boot(relay);
    munmap(relay->status, sizeof *relay->status);
    list_remove(&relay->link);
    free(relay);
}
