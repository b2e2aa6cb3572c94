/* Gives a program a worker if its tenant may start another, however it has arrived. */
#pragma once

#include "channel/channel.h"
#include "host/daemon/core/accounts.h"

/*
 * Whether only its limit on processes or host memory is in the way. A worker ends a moment after
 * its program does, so a request should then wait for up to PLACE_PATIENCE before it is refused.
 */
bool admission_is_full(const struct account *account);

/* Returns the worker's pid; or -1, or 0 if the tenant is full. The caller keeps the descriptors. */
pid_t admit_over_pci(void *account, int socket, const struct region *region, unsigned flags,
                     struct error *error);

/*
 * Answers a request with a new region and a worker, and returns true; or with the reason why not.
 * The relay is the process that asks, or 0 for a local program.
 */
bool admit_over_socket(struct account *account, int socket, pid_t relay);
