#include "host/daemon/admission/pending.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "channel/grant.h"
#include "host/daemon/admission/admission.h"
#include "host/daemon/admission/refusals.h"
#include "host/daemon/admission/relays.h"
#include "host/daemon/core/children.h"
#include "host/relay/launch.h"
#include "link/pci/pace.h"
#include "link/stream/key_proof.h"
#include "link/stream/sockets.h"

#define MOST_CALLERS 256

struct caller {
    struct watch watch; /* the connection, and later the socket to its relay */
    struct listener *listener;
    struct peer peer;
    struct timer deadline;
    pid_t relay;    /* 0 until there is one */
    struct key key; /* the one that its relay was given */
    bool admitted;
    bool is_held; /* it has asked, and waits unwatched for a place */
};

static struct caller *callers[MOST_CALLERS]; /* the oldest first */
static size_t caller_count;
static struct throttle log_throttle;

bool pending_init(struct error *error)
{
    log_throttle = LOG_THROTTLE;
    return relays_init(error);
}

static void dismiss(struct caller *caller)
{
    if (caller->relay && !caller->admitted)
        refusals_count(caller->listener, &caller->peer);
    size_t index = 0;
    while (callers[index] != caller)
        index++;
    memmove(callers + index, callers + index + 1, (--caller_count - index) * sizeof *callers);
    loop_close(&caller->watch);
    timer_cancel(&caller->deadline);
    free(caller);
}

static void evict(struct caller *caller)
{
    child_kill(caller->relay);
    dismiss(caller);
}

static struct account *account_of(const struct caller *caller)
{
    const struct listener *listener = caller->listener;
    struct account *account = listener_account(listener, caller->peer.cid, caller->key.tenant);
    /* The tenant may have been removed, or made anew, since the relay got its key. */
    if (account && listener->address.kind == ADDRESS_TLS &&
        memcmp(&account->key, &caller->key, sizeof caller->key) != 0)
        return NULL;
    return account;
}

static bool lacks_place(const struct caller *caller)
{
    const struct account *account = account_of(caller);
    return account && admission_is_full(account);
}

static void answer_request(struct caller *caller)
{
    const struct listener *listener = caller->listener;
    struct account *account = account_of(caller);
    struct error refusal;
    if (listener->address.kind == ADDRESS_VSOCK)
        fail(&refusal,
             "the host has no tenant for this VM's CID. There, see \"vgpu tenant list\", or run "
             "\"vgpu tenant add vm%u --listen "
             "vsock:%u:%u\".",
             caller->peer.cid, caller->peer.cid, listener->address.port);
    else
        fail(&refusal, "its tenant has just been changed. See \"vgpu tenant list\" on the host.");
    if (account)
        caller->admitted = admit_over_socket(account, caller->watch.fd, caller->relay);
    else
        grant_refuse(caller->watch.fd, refusal.text);
    if (caller->admitted)
        child_set_owner(caller->relay, account);
    dismiss(caller);
}

static void time_out(struct timer *deadline)
{
    struct caller *caller = CONTAINER_OF(deadline, struct caller, deadline);
    if (caller->is_held)
        answer_request(caller);
    else
        evict(caller);
}

static void take_request(struct caller *caller)
{
    if (!lacks_place(caller)) {
        answer_request(caller);
        return;
    }
    loop_remove(&caller->watch);
    caller->is_held = true;
    timer_set(&caller->deadline, min_u64(clock_now() + PLACE_PATIENCE, caller->deadline.due),
              time_out);
}

static bool answer_key(struct caller *caller)
{
    struct key_proof asked;
    if (recv(caller->watch.fd, &asked, sizeof asked, MSG_DONTWAIT) != sizeof asked)
        return false;
    asked.tenant[sizeof asked.tenant - 1] = '\0';
    const struct account *account = listener_account(caller->listener, 0, asked.tenant);
    if (!account)
        return false;
    caller->key = account->key;
    /* Anyone can reach a relay. A made-up key fails the handshake just as a wrong one should. */
    struct error ignored;
    if (!key_proof_holds(&asked, &account->key) &&
        !key_generate(asked.tenant, &caller->key, &ignored))
        return false;
    return send(caller->watch.fd, &caller->key, sizeof caller->key, MSG_DONTWAIT) ==
           sizeof caller->key;
}

/* A relay that is dismissed without a worker logs why, and ends by its own deadline. */
static void hear_relay(struct watch *watch)
{
    struct caller *caller = CONTAINER_OF(watch, struct caller, watch);
    if (caller->listener->address.kind == ADDRESS_TLS && !*caller->key.tenant) {
        if (answer_key(caller))
            return;
        dismiss(caller);
        return;
    }
    bool is_announcing = relay_is_announcing(caller->relay);
    bool is_asking = !is_announcing && grant_is_requested(watch->fd);
    struct account *account = is_announcing || is_asking ? account_of(caller) : NULL;
    if (account)
        relay_belongs_to(caller->relay, account, &caller->peer);
    if (is_asking) {
        take_request(caller);
        return;
    }
    caller->admitted = account;
    dismiss(caller);
}

static bool start_relay(struct caller *caller, struct error *error)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return fail(error, "cannot create a socket: %s. Check the limit on open files.",
                    strerror(errno));
    caller->relay =
        relay_start(&caller->listener->address, &caller->peer, caller->watch.fd, pair[1], error);
    close(pair[1]);
    loop_close(&caller->watch);
    caller->watch = (struct watch){pair[0], hear_relay};
    return caller->relay > 0 && loop_add(&caller->watch, error);
}

/* Only a unix socket can carry a region, and a hypervisor may bring a guest's vsock to one too. */
static void hear_caller(struct watch *watch)
{
    struct caller *caller = CONTAINER_OF(watch, struct caller, watch);
    struct error error;
    char first;
    if (caller->listener->address.kind == ADDRESS_UNIX && grant_is_requested(watch->fd)) {
        take_request(caller);
        return;
    }
    if (recv(watch->fd, &first, 1, MSG_PEEK | MSG_DONTWAIT) > 0 &&
        refusals_allow_relay(caller->listener, &caller->peer)) {
        if (start_relay(caller, &error))
            return;
        log_line("vgpud", "%s", error.text);
    }
    evict(caller);
}

/* The oldest caller from the machine that has the most, so that a flood displaces only itself. */
static struct caller *most_expendable(void)
{
    size_t chosen = 0, most = 0;
    for (size_t i = 0; i + most < caller_count; i++) {
        size_t count = 0;
        for (size_t j = i; j < caller_count; j++)
            count += callers[j]->listener == callers[i]->listener &&
                     !strcmp(callers[j]->peer.name, callers[i]->peer.name);
        if (count > most) {
            chosen = i;
            most = count;
        }
    }
    return callers[chosen];
}

static void make_room(void)
{
    struct caller *caller = most_expendable();
    if (throttle_allows(&log_throttle, clock_now()))
        log_line("vgpud", "too many callers are waiting (%zu), so one from %s on %s is dropped",
                 caller_count, caller->peer.name, caller->listener->address.text);
    evict(caller);
}

void pending_accept(struct listener *listener)
{
    struct peer peer;
    int fd = stream_accept(listener->watch.fd, &peer);
    if (fd < 0) {
        if (errno == EMFILE && caller_count)
            make_room();
        else
            accept_recover("vgpud");
        return;
    }
    struct caller *caller = malloc(sizeof *caller);
    if (!caller) {
        close(fd);
        return;
    }
    if (caller_count >= descriptors_for_waiting(MOST_CALLERS))
        make_room();
    *caller = (struct caller){.watch = {fd, hear_caller}, .listener = listener, .peer = peer};
    timer_set(&caller->deadline, clock_now() + ADMISSION_TIME, time_out);
    callers[caller_count++] = caller;
    struct error error;
    if (!loop_add(&caller->watch, &error)) {
        log_line("vgpud", "%s", error.text);
        dismiss(caller);
    }
}

void pending_drop_all(const struct listener *listener)
{
    for (size_t i = caller_count; i-- > 0;)
        if (callers[i]->listener == listener)
            evict(callers[i]);
}

void pending_retry(void)
{
    for (size_t i = 0; i < caller_count;)
        if (callers[i]->is_held && !lacks_place(callers[i]))
            answer_request(callers[i]);
        else
            i++;
}
