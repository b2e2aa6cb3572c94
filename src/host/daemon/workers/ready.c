#include "host/daemon/workers/ready.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "host/daemon/core/confinement.h"
#include "host/daemon/policy/placement.h"
#include "host/handover.h"
#include "host/launch.h"

/* So that a worker's successor does not compete with its first calls. */
#define REPLACE_AFTER (50 * MILLISECOND)

struct slot {
    struct account *account; /* NULL if it is free */
    pid_t pid;               /* 0 while one has yet to be started */
    int socket;              /* or -1. A worker that is still waiting ends when it is closed. */
    uint64_t gpus;
    uint64_t wanted_at;
    struct timer timer; /* to start its worker, or to end one that has waited for long enough */
};

static struct slot slots[MOST_READY_WORKERS];
static size_t slot_count;
static uint64_t lifetime;
static const char *program, *backend_name;

void ready_init(const struct options *options, const char *worker_program, const char *backend)
{
    program = worker_program;
    backend_name = backend;
    slot_count = options->ready_workers;
    lifetime = options->ready_seconds * SECOND;
}

static struct slot *slot_of(const struct account *account)
{
    for (size_t i = 0; i < slot_count; i++)
        if (slots[i].account == account)
            return &slots[i];
    return NULL;
}

static void vacate(struct slot *slot)
{
    if (slot->account && slot->socket >= 0)
        close(slot->socket);
    timer_cancel(&slot->timer);
    *slot = (struct slot){0};
}

static void retire(struct timer *timer)
{
    vacate(CONTAINER_OF(timer, struct slot, timer));
}

/* The GPUs that the account's next worker would get. False if it would get none. */
static bool next_gpus(const struct account *account, uint64_t *gpus)
{
    struct error unused;
    return !*account->quarantine.reason && placement_choose(account, gpus, &unused);
}

static pid_t start_waiting(const struct account *account, uint64_t gpus, int socket)
{
    char link[PATH_MAX + 16];
    snprintf(link, sizeof link, "%.*s/vgpu-ready", (int)(strrchr(program, '/') - program), program);
    const char *argv[] = {"vgpu-ready", "wait", backend_name, NULL};
    struct child_plan plan = {.role = "worker", .program = link, .argv = argv, .owner = account};
    /* This keeps the numbers free for the descriptors that the handover brings. */
    for (; plan.fd_count < COUNT_OF(plan.fds); plan.fd_count++)
        plan.fds[plan.fd_count] = (struct redirection){socket, WORKER_SOCKET_FD + plan.fd_count};
    struct error unused;
    return confinement_start_worker(account, backend_name, &host_gpus, gpus, &plan, &unused);
}

/* A failure is left for the tenant's next program to meet, which can be told of it. */
static void fill(struct slot *slot, struct account *account)
{
    vacate(slot);
    int ends[2];
    uint64_t gpus;
    if (!next_gpus(account, &gpus) ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    *slot = (struct slot){.account = account,
                          .pid = start_waiting(account, gpus, ends[1]),
                          .socket = ends[0],
                          .gpus = gpus,
                          .wanted_at = clock_now()};
    close(ends[1]);
    if (slot->pid < 0)
        vacate(slot);
    else
        timer_set(&slot->timer, slot->wanted_at + lifetime, retire);
}

static void refill(struct timer *timer)
{
    struct slot *slot = CONTAINER_OF(timer, struct slot, timer);
    fill(slot, slot->account);
}

void ready_review(void)
{
    for (struct slot *slot = slots; slot < slots + slot_count; slot++) {
        uint64_t gpus;
        if (slot->pid && (!next_gpus(slot->account, &gpus) || gpus != slot->gpus))
            fill(slot, slot->account);
    }
    FOR_EACH (struct account, account, &accounts)
        if (!slot_of(account) && slot_of(NULL))
            fill(slot_of(NULL), account);
}

void ready_forget(const struct account *account)
{
    struct slot *slot = slot_of(account);
    if (slot)
        vacate(slot);
}

static bool hand_over(int socket, const struct child_plan *plan)
{
    struct handover handover = {0};
    const char *const *arguments = plan->argv + 2;
    for (size_t i = 0; i < MOST_HANDED_WORDS && arguments[i]; i++)
        snprintf(handover.words[i], sizeof handover.words[i], "%s", arguments[i]);
    _Static_assert(COUNT_OF(plan->fds) <= MOST_HANDED_FDS, "a handover carries any plan");
    int fds[MOST_HANDED_FDS];
    size_t size = plan->fd_count * sizeof *fds;
    for (size_t i = 0; i < plan->fd_count; i++)
        fds[plan->fds[i].to - STDERR_FILENO - 1] = plan->fds[i].from;

    union handover_control control = {.bytes = {0}};
    control.header.cmsg_len = CMSG_LEN(size);
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&control.header), fds, size);
    struct msghdr message = {.msg_iov = &(struct iovec){&handover, sizeof handover},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_SPACE(size)};
    return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) == sizeof handover;
}

/* A free one, or else the one that has gone unused the longest. */
static struct slot *take_slot_for(struct account *account)
{
    struct slot *oldest = slots;
    for (size_t i = 1; i < slot_count; i++)
        if (slots[i].wanted_at < oldest->wanted_at)
            oldest = &slots[i];
    vacate(oldest);
    *oldest = (struct slot){.account = account, .socket = -1};
    return oldest;
}

pid_t ready_take(struct account *account, uint64_t gpus, const struct child_plan *plan)
{
    if (!slot_count)
        return 0;
    struct slot *slot = slot_of(account);
    if (!slot)
        slot = take_slot_for(account);
    pid_t pid = slot->pid;
    slot->pid = 0;
    slot->wanted_at = clock_now();
    timer_set(&slot->timer, slot->wanted_at + REPLACE_AFTER, refill);
    return pid && slot->gpus == gpus && hand_over(slot->socket, plan) ? pid : 0;
}
