/* Opens and closes routes (listener.h), and the sockets and PCI files behind them. */
#pragma once

#include "host/daemon/admission/listener.h"

/* It never waits. A route whose host is a name is left looking that up. */
bool route_open(struct route *route, struct error *error);
bool route_is_looking_up(const struct route *route);

/* Harmless on a closed one. */
void route_close(struct route *route);

/* Closes a route that its tenant has lost, and leaves none of the tenant's data behind. */
void route_withdraw(struct route *route);

/* Whether it is open on a socket whose file has been deleted or replaced. */
bool route_is_cut(const struct route *route);

void routes_child_ended(pid_t pid);
