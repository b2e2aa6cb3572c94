/*
 * The first bytes of a stream: the agent says which versions it speaks, and the host picks one or
 * says why it will not serve. Their shape is the same in every version. See docs/links.md.
 */
#pragma once

#include "link/stream/connection.h"

/* The agent's side. A refusal becomes the error. */
bool greeting_offer(struct connection *connection, uint64_t deadline, struct error *error);

/* The host's side: it hears the offer, and then answers whether or not that went well. */
bool greeting_hear(struct connection *connection, uint64_t deadline, struct error *error);

/* The refusal is NULL for a welcome. */
bool greeting_answer(struct connection *connection, const char *refusal, uint64_t deadline);
