/*
 * Paces a waiter: spin at first, then sleep for a growing share of the time already spent.
 * One that is kept from wait to wait spins less for as long as spinning does not pay.
 */
#pragma once

#include "base/clock.h"
#include "base/util.h"

/* Starts at zero. */
struct backoff {
    uint64_t started, waited;
    uint32_t rounds;
    bool gave_up;        /* spinning, in this wait */
    uint32_t long_waits; /* in a row, that outlasted any spin */
};

/* Spins one round. False once the time for spinning is over, or at once if it is not allowed. */
bool backoff_spin(struct backoff *backoff, bool allowed);

/* How long to sleep when nothing will wake us. */
uint64_t backoff_nap(const struct backoff *backoff);

/* There is progress, which ends the wait if there was one. */
void backoff_restart(struct backoff *backoff);
