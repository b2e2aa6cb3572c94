/*
 * The places where guests arrive, and which tenant each arrival belongs to. A route says that an
 * address serves an account. Routes that differ only in key or CID share a listener, which owns the
 * socket or PCI file and lasts as long as one of them does.
 */
#pragma once

#include "base/address.h"
#include "base/list.h"
#include "base/unix_socket.h"
#include "host/daemon/core/accounts.h"
#include "host/daemon/core/loop.h"

/* What a listener is found by, in a tree. */
struct listener_key {
    char text[sizeof((struct address *)NULL)->text];
    struct listener *listener;
};

struct listener {
    struct list link; /* among those on PCI files, if it is one */
    struct list routes;
    void *route_tree; /* by CID or name, if it is shared */
    struct address address;
    struct listener_key by_address, by_file;
    struct watch lookup;  /* while its host's name is being looked up */
    struct watch watch;   /* after that, unless it is PCI */
    struct pci_host *pci; /* if it is */
    struct file_id file;  /* if it is a unix socket */
    uint64_t poll_due;    /* if it is PCI */
};

/* The caller owns it, and fills in the first three. */
struct route {
    struct address address;
    struct account *account;
    /* After a look-up. The route is then open, or closed by the failure, which is otherwise NULL.
     */
    void (*looked_up)(struct route *route, const struct error *failure);
    struct listener *listener; /* NULL while it is closed */
    struct list link;
    struct route_key {
        uint32_t cid;
        const char *tenant;
    } key;
};

/* Whom an arrival belongs to, or NULL. The CID matters over vsock, and the name over TLS. */
struct account *listener_account(const struct listener *listener, uint32_t cid, const char *name);

/* False if memory runs out. The route must be removed even then. */
bool listener_add_route(struct listener *listener, struct route *route);
void listener_remove_route(struct route *route);
