/* Whether a tenant may start another program, however it has arrived. */
#pragma once

#include "host/daemon/core/accounts.h"

/*
 * Whether only its limit on processes or host memory is in the way. A worker ends a moment after
 * its program does, so a request should then wait for up to PLACE_PATIENCE before it is refused.
 */
bool admission_is_full(const struct account *account);

/* Gives the new worker's GPUs, or the reason that the guest is shown. */
bool admission_allows(const struct account *account, uint64_t *gpus, struct error *error);
