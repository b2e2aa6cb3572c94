/*
 * Paces a waiter: spin at first, then sleep for a growing share of the time already spent.
 * One that is kept from wait to wait spins less for as long as spinning does not pay. If its
 * long waits are all alike, as for a model's tokens, it can also be awake when the next should end.
 *
 * A spin lasts 100 µs at most, and each wait that outlasts it halves the next. There is none when
 * the other side last ran on the same core. A forecast spins for an eighth of the wait, or 2 ms, at
 * most. The first 50 ms of sleep are on a futex, and the rest on the socket, which also shows a
 * dead peer. Where nothing can ring, each nap is 1/32 of what has been waited.
 */
#pragma once

#include "base/clock.h"
#include "base/util.h"

/* Starts at zero. */
struct backoff {
    uint64_t started, waited;
    uint32_t rounds;
    bool gave_up; /* spinning, at the start of this wait */

    uint32_t long_waits; /* in a row, that outlasted any spin */
    bool forecasts;      /* set by an owner that can spare a core for the end of a long wait */
    uint64_t last_length, expected_length;
};

/* Spins one round. False once the time for spinning is over, or at once if it is not allowed. */
bool backoff_spin(struct backoff *backoff, bool allowed);

/* The most that it may sleep, so as to be awake in time. UINT64_MAX if there is no limit. */
uint64_t backoff_sleep_limit(const struct backoff *backoff);

/* How long to sleep when nothing will wake us. */
uint64_t backoff_nap(const struct backoff *backoff);

/* There is progress, which ends the wait if there was one. */
void backoff_restart(struct backoff *backoff);

/* The part of a restart that takes in how long the wait was. */
void backoff_learn(struct backoff *backoff, uint64_t length);
