/*
 * The relays that are running. It gives each its tenant's limit on silence, and ends those whose
 * guest has restarted.
 */
#pragma once

#include "host/daemon/core/accounts.h"
#include "link/stream/sockets.h"

/* Finds the relay program, and prepares for its refusals. */
bool relays_init(struct error *error);

/*
 * Starts one for a caller's connection, with its end of a socket to vgpud. Returns its pid, or -1.
 * The caller keeps both descriptors.
 */
pid_t relay_start(const struct address *address, const struct peer *peer, int connection,
                  int socket, struct error *error);

/* Whether its caller wants no channel. */
bool relay_is_announcing(pid_t pid);

/* Once it has asked vgpud for something, and its caller is known to be this tenant. */
void relay_belongs_to(pid_t pid, struct account *account, const struct peer *peer);

void relays_set_silence_limit(const struct account *account, uint64_t limit);
void relays_forget(struct account *account);
void relays_child_ended(pid_t pid);
