#include "host/daemon/admission/routes.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/unix_socket.h"
#include "host/daemon/admission/admission.h"
#include "host/daemon/admission/container_socket.h"
#include "host/daemon/admission/pending.h"
#include "link/pci/host.h"
#include "link/stream/sockets.h"

static void *listeners; /* a tree of their keys */
static struct list pci_listeners = {&pci_listeners, &pci_listeners};
static struct timer pci_timer; /* one for all, so that idle files share their wake-ups */

static int compare_keys(const void *one, const void *other)
{
    return strcmp(one, other);
}

static struct listener_key key_of_address(const struct address *address)
{
    struct listener_key key = {0};
    if (address->kind == ADDRESS_VSOCK)
        snprintf(key.text, sizeof key.text, "vsock port %u", address->port);
    else
        memcpy(key.text, address->text, sizeof key.text);
    return key;
}

/* A path has many spellings. The key is empty if there is no file. */
static struct listener_key key_of_file(const struct address *address)
{
    struct listener_key key = {0};
    if (address->kind != ADDRESS_UNIX && address->kind != ADDRESS_PCI)
        return key;
    struct file_id file = file_id_at(address_path(address));
    if (file.inode)
        snprintf(key.text, sizeof key.text, "%d file %llu %llu", address->kind,
                 (unsigned long long)file.device, (unsigned long long)file.inode);
    return key;
}

static struct listener *listener_with(struct listener_key key)
{
    struct listener_key **found = tfind(&key, &listeners, compare_keys);
    return found ? (*found)->listener : NULL;
}

static struct listener *find_listener(const struct address *address)
{
    struct listener *listener = listener_with(key_of_address(address));
    if (listener)
        return listener;
    listener = listener_with(key_of_file(address));
    return listener && address_same(&listener->address, address) ? listener : NULL;
}

static bool add_key(struct listener *listener, struct listener_key *place, struct listener_key key,
                    struct error *error)
{
    if (!*key.text || listener_with(key))
        return true;
    *place = key;
    place->listener = listener;
    return tsearch(place, &listeners, compare_keys) || fail(error, "out of memory");
}

static void take_caller(struct watch *watch)
{
    pending_accept(CONTAINER_OF(watch, struct listener, watch));
}

static void close_listener(struct listener *listener)
{
    pending_drop_all(listener);
    if (listener->pci)
        pci_host_close(listener->pci);
    if (file_is_at(listener->file, listener->address.local.sun_path))
        unlink(listener->address.local.sun_path);
    if (listener->lookup.fd >= 0)
        loop_close(&listener->lookup);
    if (listener->watch.fd >= 0)
        loop_close(&listener->watch);
    tdelete(&listener->by_address, &listeners, compare_keys);
    tdelete(&listener->by_file, &listeners, compare_keys);
    list_remove(&listener->link);
    free(listener);
}

static bool open_socket(struct listener *listener, const struct ip_addresses *ips,
                        struct error *error)
{
    listener->watch.fd = stream_listen(&listener->address, ips, error);
    if (listener->watch.fd >= 0 && listener->address.kind == ADDRESS_UNIX) {
        listener->file = file_id_at(listener->address.local.sun_path);
        container_socket_open_up(&listener->address);
    }
    return listener->watch.fd >= 0 && loop_add(&listener->watch, error);
}

static void end_lookup(struct watch *watch)
{
    struct listener *listener = CONTAINER_OF(watch, struct listener, lookup);
    struct ip_addresses ips;
    struct error error;
    bool found = lookup_result(watch->fd, &listener->address, &ips, &error);
    loop_close(watch);
    bool opened = found && open_socket(listener, &ips, &error);
    /* The listener goes with its last route. */
    for (struct list *link = listener->routes.next, *next; link; link = next) {
        next = link->next == &listener->routes ? NULL : link->next;
        struct route *route = CONTAINER_OF(link, struct route, link);
        if (!opened)
            route_close(route);
        route->looked_up(route, opened ? NULL : &error);
    }
}

static void poll_pci_files(struct timer *timer)
{
    uint64_t now = clock_now(), due = NEVER;
    FOR_EACH (struct listener, listener, &pci_listeners) {
        if (listener->poll_due <= now)
            listener->poll_due = now + pci_host_tick(listener->pci);
        due = min_u64(due, listener->poll_due);
    }
    timer_set(timer, due, poll_pci_files);
}

static bool start_listening(struct listener *listener, struct account *account, struct error *error)
{
    const struct address *address = &listener->address;
    if (address->kind == ADDRESS_PCI) {
        listener->pci = pci_host_open(address_path(address), account->key.tenant, admit_over_pci,
                                      account, error);
        list_append(&pci_listeners, &listener->link);
        timer_set(&pci_timer, SOON, poll_pci_files);
        return listener->pci;
    }
    struct ip_addresses ips = {0};
    if (address->kind == ADDRESS_TLS && !lookup_numeric(address, &ips)) {
        listener->lookup.fd = lookup_start(address, error);
        return listener->lookup.fd >= 0 && loop_add(&listener->lookup, error);
    }
    return container_socket_prepare(address, account->key.tenant, error) &&
           open_socket(listener, &ips, error);
}

static struct listener *open_listener(const struct route *route, struct error *error)
{
    struct listener *listener = malloc(sizeof *listener);
    if (!listener) {
        fail(error, "out of memory");
        return NULL;
    }
    *listener = (struct listener){
        .address = route->address, .lookup = {-1, end_lookup}, .watch = {-1, take_caller}};
    list_init(&listener->routes);
    list_init(&listener->link);
    if (start_listening(listener, route->account, error) &&
        add_key(listener, &listener->by_address, key_of_address(&route->address), error) &&
        add_key(listener, &listener->by_file, key_of_file(&route->address), error))
        return listener;
    close_listener(listener);
    return NULL;
}

bool route_open(struct route *route, struct error *error)
{
    const char *name = route->account->key.tenant;
    struct listener *listener = find_listener(&route->address);
    const struct account *holder =
        listener ? listener_account(listener, route->address.cid, name) : NULL;
    if (holder && holder != route->account)
        return fail(error, "%.300s belongs to the tenant \"%s\". Choose another address.",
                    route->address.text, holder->key.tenant);
    listener = listener ? listener : open_listener(route, error);
    if (!listener)
        return false;
    if (listener_add_route(listener, route))
        return true;
    route_close(route);
    return fail(error, "out of memory");
}

bool route_is_looking_up(const struct route *route)
{
    return route->listener && route->listener->lookup.fd >= 0;
}

void route_close(struct route *route)
{
    struct listener *listener = route->listener;
    if (!listener)
        return;
    listener_remove_route(route);
    if (list_empty(&listener->routes))
        close_listener(listener);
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

void routes_child_ended(pid_t pid)
{
    FOR_EACH (struct listener, listener, &pci_listeners) {
        pci_host_worker_ended(listener->pci, pid);
        listener->poll_due = 0;
        timer_set(&pci_timer, SOON, poll_pci_files);
    }
}
