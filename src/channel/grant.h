/*
 * How a process gets a channel: it connects to a unix socket and sends a short request, and the
 * server answers with a grant and the region's descriptor, or with a refusal. The connection
 * becomes the channel's socket. A server need not read the request, which then passes for a
 * doorbell.
 */
#pragma once

#include "base/clock.h"
#include "channel/loan.h"

#define NO_REASON_GIVEN "the host refused, and gave no reason. See vgpud's log."

/* How long the host holds a request for which there will be a place once another process ends. */
#define PLACE_PATIENCE SECOND

/* How long a program waits for a server that is there, but serves nobody. */
#define GRANT_PATIENCE (30 * SECOND)
/* Time enough for an agent to find that its host is absent, and say why. */
#define LEAST_PATIENCE (2 * SECOND)

/* A PCI address as the guest sees it. */
struct bus_address {
    uint32_t known;
    uint32_t domain, bus, device;
};

/* The caller keeps both descriptors. Without a bus address, devices keep the host's. */
bool grant_send(int socket, const struct region *region, unsigned flags,
                const struct bus_address *bus);

/* The reason reaches the program's user, so it names the remedy too. */
void grant_refuse(int socket, const char *reason);

/* Whether the bytes that wait on a socket are a request, of any version. They stay there. */
bool grant_is_requested(int socket);

/* Asks over a connected socket, which it takes over, on failure too. */
bool grant_ask(int socket, uint64_t deadline, struct channel *channel, struct bus_address *bus,
               struct error *error);

/*
 * Asks the agent of an open channel, and waits for as long as that lives. The caller owns the
 * unit's descriptor, which is -1 on failure. A unit that goes back needs no place for one.
 */
bool grant_ask_about_loan(int socket, struct loan_request request, struct region *unit);

/*
 * Asks the server at "unix:PATH" for a channel. It fails at once if nothing listens there.
 * Otherwise it waits for as long as others are served, and says so on stderr if none is for a few
 * seconds.
 */
bool grant_request(const char *server, struct channel *channel, struct bus_address *bus,
                   struct error *error);

/* The same in silence, for a command that has a time limit of its own. */
bool grant_request_within(const char *server, uint64_t patience, struct channel *channel,
                          struct bus_address *bus, struct error *error);
