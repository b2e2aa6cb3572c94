/*
 * The policy that tells a machine that has restarted from another one that is only paused. Machines
 * may share a tenant, an address, and even a machine id, so it goes by all of the evidence, and in
 * doubt leaves a boot alone. Times are in nanoseconds, on any one clock.
 */
#pragma once

#include "base/list.h"
#include "link/stream/identity.h"
#include "link/stream/sockets.h"

/* One run of a kernel, as the agents under it have described it. */
struct boot {
    struct list link; /* in the list of one tenant's boots */
    struct identity identity;
    struct peer peer;
    uint64_t began;      /* when its first agent started */
    uint64_t last_alive; /* when it was last heard */
    uint64_t succeeded;  /* when a later boot began that looks like the same machine's, or 0 */
    bool has_clone;      /* a machine that looks like it has run at the same time */
    unsigned streams;    /* the caller's count. One with none may be forgotten */
};

/* Takes in an agent's introduction. Returns its boot, which the list owns, or NULL if it has none.
 */
struct boot *reboots_note(struct list *boots, const struct identity *identity,
                          const struct peer *peer, uint64_t now);

void reboots_note_alive(struct list *boots, struct boot *boot, uint64_t when);

/* Whether its machine seems to have restarted, so that silence would settle it. */
bool boot_seems_over(const struct boot *boot);

void reboots_forget(struct list *boots);
