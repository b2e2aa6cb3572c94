/* Which agent has which slice: the slices' boards, and what becomes of a slice whose agent is gone.
 */
#pragma once

#include "link/pci/board.h"
#include "link/pci/device.h"
#include "link/pci/pace.h"

struct claims {
    struct pci_device device;
    struct host_board host;               /* the last whole one */
    bool may_write;                       /* the header was there at the last look */
    uint64_t next_number;                 /* for tickets and beats */
    struct pulse foreigners[MOST_SLICES]; /* of the boards of agents whose locks are out of sight */
};

/* As pci_device_claim, for a slice. */
int claims_open(const struct claims *claims, unsigned index);

/* Only while the board is locked. */
void claims_post_wish(struct claims *claims, unsigned index, uint64_t wish, bool is_pumped);

/*
 * Whether the slice is that of an agent whose locks are out of sight. Nothing tells when its
 * process has ended, so it stays that agent's for the epoch.
 */
bool claims_is_foreign(const struct claims *claims, unsigned index);

/* Whether the host has been told to clear the slice. */
bool claims_is_given_back(const struct claims *claims, unsigned index);

/* For any slice but this agent's, since the one that granted it may be gone, or the whole boot. */
void claims_disown_if_abandoned(struct claims *claims, unsigned index, uint64_t now);

/* Whether there is nothing more that this agent could do for a slice that is not its own. */
bool claims_needs_nothing(const struct claims *claims, unsigned index);
