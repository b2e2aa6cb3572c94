/*
 * How the processes of one agent connect to its host. They share what they learn: the host's last
 * IP addresses, and whether it is answering any of them.
 */
#pragma once

#include "base/address.h"
#include "link/stream/greeting.h"
#include "link/stream/key.h"

/* Once, before any fork. The address must outlive the agent. */
bool dialer_init(const struct address *server, struct error *error);

/* Connects a program's stream, up to the end of the greeting. It waits for a host that is busy. */
bool dial_for_program(const struct key *key, struct connection *connection, struct error *error);

/* After a program has been refused: lets a slow look-up end, for the sake of the next program. */
void dialer_finish_lookup(void);

/* Tells the host of this boot, unless a program has. False if it is worth trying again. */
bool dial_to_announce(const struct key *key);
