#include "host/daemon/ready.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "host/daemon/workers.h"
#include "host/handover.h"

/* So that a worker's successor does not compete with its first calls. */
#define REPLACE_AFTER (50 * MILLISECOND)

struct place {
    struct account *account; /* NULL if it is free */
    pid_t pid;               /* 0 while one has yet to be started */
    int socket;              /* or -1. A worker that is still waiting ends when it is closed. */
    uint64_t gpus;
    uint64_t wanted_at;
};

static struct place places[MOST_READY_WORKERS];
static size_t place_count;
static uint64_t lifetime;

void ready_init(const struct options *options)
{
    place_count = options->ready_workers;
    lifetime = options->ready_seconds * SECOND;
}

static struct place *place_of(const struct account *account)
{
    for (size_t i = 0; i < place_count; i++)
        if (places[i].account == account)
            return &places[i];
    return NULL;
}

static void vacate(struct place *place)
{
    if (place->account && place->socket >= 0)
        close(place->socket);
    *place = (struct place){0};
}

/* A failure is left for the tenant's next program to meet, which can be told of it. */
static void fill(struct place *place, struct account *account)
{
    vacate(place);
    int ends[2];
    uint64_t gpus;
    if (!worker_foresee(account, &gpus) ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    *place = (struct place){account, worker_start_waiting(account, gpus, ends[1]), ends[0], gpus,
                            clock_now()};
    close(ends[1]);
    if (place->pid < 0)
        vacate(place);
}

void ready_review(void)
{
    for (struct place *place = places; place < places + place_count; place++) {
        uint64_t gpus;
        if (place->pid && (!worker_foresee(place->account, &gpus) || gpus != place->gpus))
            fill(place, place->account);
    }
    FOR_EACH (struct account, account, &accounts)
        if (!place_of(account) && place_of(NULL))
            fill(place_of(NULL), account);
}

void ready_forget(const struct account *account)
{
    struct place *place = place_of(account);
    if (place)
        vacate(place);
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
static struct place *take_place_for(struct account *account)
{
    struct place *oldest = places;
    for (size_t i = 1; i < place_count; i++)
        if (places[i].wanted_at < oldest->wanted_at)
            oldest = &places[i];
    vacate(oldest);
    *oldest = (struct place){.account = account, .socket = -1};
    return oldest;
}

pid_t ready_take(struct account *account, uint64_t gpus, const struct child_plan *plan)
{
    if (!place_count)
        return 0;
    struct place *place = place_of(account);
    if (!place)
        place = take_place_for(account);
    pid_t pid = place->pid;
    place->pid = 0;
    place->wanted_at = clock_now();
    return pid && place->gpus == gpus && hand_over(place->socket, plan) ? pid : 0;
}

static uint64_t due(const struct place *place)
{
    return place->account ? place->wanted_at + (place->pid ? lifetime : REPLACE_AFTER) : NEVER;
}

uint64_t ready_tick(void)
{
    uint64_t now = clock_now(), next = NEVER;
    for (struct place *place = places; place < places + place_count; place++) {
        if (due(place) <= now && place->pid)
            vacate(place);
        else if (due(place) <= now)
            fill(place, place->account);
        next = min_u64(next, due(place));
    }
    return next;
}
