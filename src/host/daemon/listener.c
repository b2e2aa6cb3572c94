#include "host/daemon/listener.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/daemon/container_socket.h"
#include "host/daemon/lobby.h"
#include "link/pci/host.h"
#include "link/stream/sockets.h"

static struct list listeners = {&listeners, &listeners};

static struct listener *listener_at(struct list *link)
{
    return CONTAINER_OF(link, struct listener, link);
}

static struct listener *find_listener(const struct address *address)
{
    for (struct list *link = listeners.next; link != &listeners; link = link->next) {
        const struct address *other = &listener_at(link)->address;
        if (address->kind == ADDRESS_VSOCK
                ? other->kind == ADDRESS_VSOCK && other->port == address->port
                : address_same(other, address))
            return listener_at(link);
    }
    return NULL;
}

static void take_caller(struct watch *watch)
{
    lobby_accept(CONTAINER_OF(watch, struct listener, watch));
}

static void close_listener(struct listener *listener)
{
    lobby_turn_away(listener);
    if (listener->pci)
        pci_host_close(listener->pci);
    if (file_is_at(listener->file, listener->address.local.sun_path))
        unlink(listener->address.local.sun_path);
    if (listener->watch.fd >= 0)
        loop_close(&listener->watch);
    list_remove(&listener->link);
    free(listener);
}

static bool start_listening(struct listener *listener, struct account *account, struct error *error)
{
    if (listener->address.kind == ADDRESS_PCI) {
        listener->pci =
            pci_host_open(address_path(&listener->address), worker_start, account, error);
        return listener->pci;
    }
    if (!container_socket_prepare(&listener->address, account->key.tenant, error))
        return false;
    listener->watch.fd = stream_listen(&listener->address, error);
    if (listener->watch.fd >= 0 && listener->address.kind == ADDRESS_UNIX) {
        listener->file = file_id_at(listener->address.local.sun_path);
        container_socket_open_up(&listener->address);
    }
    return listener->watch.fd >= 0 && loop_add(&listener->watch, error);
}

static struct listener *open_listener(const struct route *route, struct error *error)
{
    struct listener *listener = malloc(sizeof *listener);
    if (!listener) {
        fail(error, "out of memory");
        return NULL;
    }
    *listener = (struct listener){.address = route->address, .watch = {-1, take_caller}};
    list_init(&listener->routes);
    list_append(&listeners, &listener->link);
    if (start_listening(listener, route->account, error))
        return listener;
    close_listener(listener);
    return NULL;
}

struct account *listener_account(const struct listener *listener, uint32_t cid, const char *name)
{
    enum address_kind kind = listener->address.kind;
    for (struct list *link = listener->routes.next; link != &listener->routes; link = link->next) {
        const struct route *route = CONTAINER_OF(link, struct route, link);
        if ((kind != ADDRESS_VSOCK || route->address.cid == cid) &&
            (kind != ADDRESS_TLS || !strcmp(route->account->key.tenant, name)))
            return route->account;
    }
    return NULL;
}

bool route_open(struct route *route, struct error *error)
{
    struct listener *listener = find_listener(&route->address);
    const struct account *holder =
        listener ? listener_account(listener, route->address.cid, route->account->key.tenant)
                 : NULL;
    if (holder && holder != route->account)
        return fail(error, "%.300s belongs to the tenant \"%s\". Choose another address.",
                    route->address.text, holder->key.tenant);
    route->listener = listener ? listener : open_listener(route, error);
    if (route->listener)
        list_append(&route->listener->routes, &route->link);
    return route->listener;
}

void route_close(struct route *route)
{
    if (!route->listener)
        return;
    list_remove(&route->link);
    if (list_empty(&route->listener->routes))
        close_listener(route->listener);
    route->listener = NULL;
}

void route_withdraw(struct route *route)
{
    bool is_last = route->listener && route->link.next == route->link.previous;
    if (is_last && route->listener->pci)
        pci_host_wipe(route->listener->pci);
    route_close(route);
}

bool route_is_cut(const struct route *route)
{
    const struct listener *listener = route->listener;
    return listener && listener->address.kind == ADDRESS_UNIX &&
           !file_is_at(listener->file, listener->address.local.sun_path);
}

uint64_t listeners_tick(void)
{
    uint64_t now = clock_now(), next = NEVER;
    for (struct list *link = listeners.next; link != &listeners; link = link->next) {
        struct listener *listener = listener_at(link);
        if (!listener->pci)
            continue;
        if (listener->tick_due <= now)
            listener->tick_due = now + min_u64(pci_host_tick(listener->pci), NEVER - now);
        next = min_u64(next, listener->tick_due);
    }
    return next;
}

void listeners_child_ended(pid_t pid)
{
    for (struct list *link = listeners.next; link != &listeners; link = link->next) {
        struct listener *listener = listener_at(link);
        if (listener->pci) {
            pci_host_worker_ended(listener->pci, pid);
            listener->tick_due = 0;
        }
    }
}
