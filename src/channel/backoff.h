/* Paces one wait: spin at first, then sleep for a growing share of the time already spent. */
#pragma once

#include "base/clock.h"
#include "base/util.h"

/* Zero it at the start of a wait, and whenever there is progress. */
struct backoff {
    uint64_t started, waited;
    uint32_t rounds;
};

/* Spins one round. False once the time for spinning is over, or at once if it is not allowed. */
bool backoff_spin(struct backoff *backoff, bool allowed);

/* How long to sleep when nothing will wake us. */
uint64_t backoff_nap(const struct backoff *backoff);
