/* Which server a command uses, and waiting until it grants a channel. */
#pragma once

#include "channel/grant.h"

enum {
    USUAL_WAIT_SECONDS = 30
};

/* VGPU_SERVER, or the default socket. NULL if neither is there and this is nobody's guest. */
const char *server_default(void);

/*
 * Asks once for a channel, and closes it. A private agent's socket means nothing to the user, so it
 * is left out of the error.
 */
bool server_answers(const char *socket, bool is_private, struct bus_address *bus,
                    struct error *error);

/*
 * Keeps asking while the host, or a guest's agent, is not there, and says so at once. A refusal
 * ends the wait.
 */
bool server_await(const char *socket, bool is_private, unsigned seconds, struct error *error);

/* The same through refusals too, for a service that has nobody to start it again. */
bool server_outwait(const char *socket, unsigned seconds, struct error *error);
