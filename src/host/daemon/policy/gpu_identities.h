/*
 * Gives each tenant's first GPU one UUID and PCI address for good, and so its second, and so on.
 * They are those of the real GPU that it had there first, or for a pool, ones of its own.
 */
#pragma once

#include "host/daemon/core/accounts.h"

/* Where new ones are stored. With NULL, none is. */
void gpu_identities_init(const struct state *state);

/* Takes on those that are stored. */
void gpu_identities_follow(struct account *account, const struct tenant *tenant);

/* Sees that the tenant's rules have one for each GPU in the set. */
void gpu_identities_cover(struct account *account, uint64_t gpus);
