/*
 * Puts a connection inside TLS 1.3. Both sides prove that they hold a tenant's key, and an
 * ephemeral exchange keeps recorded traffic safe if that key leaks later. There are no
 * certificates.
 */
#pragma once

#include "link/stream/connection.h"
#include "link/stream/key_proof.h"

/* Gets the key of the tenant that the proof names, or returns false. Called once at most. */
typedef bool find_key_fn(const struct key_proof *proof, struct key *key);

/* Loads OpenSSL's algorithms now, so that processes forked later need not. */
void tls_preload(void);

bool tls_connect(struct connection *connection, const struct key *key, struct patience *patience,
                 struct error *error);
bool tls_accept(struct connection *connection, find_key_fn *find, struct patience *patience,
                struct error *error);
