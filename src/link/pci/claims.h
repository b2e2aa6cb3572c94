/* Which agent has which slice: the slices' boards, and what becomes of a slice whose agent is gone.
 */
#pragma once

#include "link/pci/slices.h"

/* As pci_device_claim, for a slice. */
int claims_open(const struct slices *slices, unsigned index);

/* Only while the board is locked. */
void claims_post_wish(struct slices *slices, unsigned index, uint64_t wish);

/*
 * Whether the slice is that of an agent whose locks are out of sight. Nothing tells when its
 * process has ended, so it stays that agent's for the epoch.
 */
bool claims_is_foreign(const struct slices *slices, unsigned index);

/* Whether the host has been told to clear the slice. */
bool claims_is_given_back(const struct slices *slices, unsigned index);

/* For any slice but this agent's, since the one that granted it may be gone, or the whole boot. */
void claims_disown_if_abandoned(struct slices *slices, unsigned index, uint64_t now);

/* Whether there is nothing more that this agent could do for a slice that is not its own. */
bool claims_needs_nothing(const struct slices *slices, unsigned index);
