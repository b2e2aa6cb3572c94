#include "host/daemon/admission/listener.h"

#include <search.h>
#include <string.h>

static bool is_shared(const struct listener *listener)
{
    return listener->address.kind == ADDRESS_VSOCK || listener->address.kind == ADDRESS_TLS;
}

static int compare_routes(const void *one, const void *other)
{
    const struct route_key *a = one, *b = other;
    return a->cid != b->cid ? (a->cid < b->cid ? -1 : 1) : strcmp(a->tenant, b->tenant);
}

static struct route_key key_of_arrival(const struct listener *listener, uint32_t cid,
                                       const char *name)
{
    return listener->address.kind == ADDRESS_VSOCK ? (struct route_key){cid, ""}
                                                   : (struct route_key){0, name};
}

struct account *listener_account(const struct listener *listener, uint32_t cid, const char *name)
{
    if (!is_shared(listener))
        return CONTAINER_OF(listener->routes.next, struct route, link)->account;
    struct route_key key = key_of_arrival(listener, cid, name);
    struct route_key **found = tfind(&key, &listener->route_tree, compare_routes);
    return found ? CONTAINER_OF(*found, struct route, key)->account : NULL;
}

bool listener_add_route(struct listener *listener, struct route *route)
{
    route->listener = listener;
    list_append(&listener->routes, &route->link);
    route->key = key_of_arrival(listener, route->address.cid, route->account->key.tenant);
    return !is_shared(listener) || tsearch(&route->key, &listener->route_tree, compare_routes);
}

void listener_remove_route(struct route *route)
{
    tdelete(&route->key, &route->listener->route_tree, compare_routes);
    list_remove(&route->link);
    route->listener = NULL;
}
