/*
 * Decides whose turn it is on one GPU, by weighted virtual time. It reads no clock and does no I/O.
 * The caller owns the shares, fills in what each tenant wants, and applies the gates.
 */
#pragma once

#include "base/clock.h"
#include "base/list.h"
#include "host/daemon/core/share.h"

/* Long enough that handing over costs a few percent, and short beside a token. */
#define TURN (10 * MILLISECOND)
/* A tenant that comes back from a pause, and is owed time, may cut a turn to this. */
#define SHORTEST_TURN (2 * MILLISECOND)
/* Work that has not drained this long after its turn no longer keeps the others out. */
#define PATIENCE (100 * MILLISECOND)

struct turns {
    struct list shares; /* but for those that rest */
    struct share *holder;
    unsigned joined;
    bool timed; /* tenants compete, or one runs under a ceiling */
    uint64_t last_step, due, turn_began;
    double floor; /* the virtual time that every contender has reached, but for its credit */
};

void turns_init(struct turns *turns);

/* For a tenant that has a context on the GPU, and one that no longer has. Both can be repeated. */
void turns_join(struct turns *turns, struct share *share);
void turns_leave(struct turns *turns, struct share *share);

/*
 * Leaves a share out of the steps until it joins again, so that it costs them nothing. False, with
 * no change, if it wants the GPU, or has it, or is alone there.
 */
bool turns_rest(struct turns *turns, struct share *share);

/*
 * Charges the time since the last step, and moves the gates. Returns when the next step is due,
 * unless a demand changes first. That is now when it has closed a gate: a worker may have slipped
 * through, so the demands must be read again before another opens.
 */
uint64_t turns_step(struct turns *turns, uint64_t now);
