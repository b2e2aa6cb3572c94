/*
 * Finds the IP addresses of a host. Each name is looked up on a thread of its own, so a slow one
 * holds up neither its caller nor another name.
 */
#pragma once

#include <netinet/in.h>

#include "base/address.h"

struct ip_addresses {
    size_t count;
    union ip_address {
        struct sockaddr any;
        struct sockaddr_in6 largest;
    } list[16];
};

/* False if the host is a name. */
bool lookup_numeric(const struct address *address, struct ip_addresses *found);

/* Returns a descriptor that turns readable at the end, or -1. The caller closes it, at any time. */
int lookup_start(const struct address *address, struct error *error);

/* Takes the answer. It does not wait, and fails if there is none yet. */
bool lookup_result(int lookup, const struct address *address, struct ip_addresses *found,
                   struct error *error);
