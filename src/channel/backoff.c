#include "channel/backoff.h"

#include <sched.h>

/* A few times the cost of sleeping and being woken. */
#define SPIN_TIME (100 * MICROSECOND)
/* Each long wait halves the spin. Two sleepers keep each other's waits long, so it starts over. */
#define HALVINGS 16
/* After this, a thread that we wait for may be waiting for our core. */
#define YIELD_AFTER (3 * MICROSECOND)
#define SHORTEST_NAP (20 * MICROSECOND)
/* Bounds the delay after a long idle spell, while 20 wake-ups a second cost next to nothing. */
#define LONGEST_NAP (50 * MILLISECOND)
/* Shorter waits leave no time to sleep and to be woken by a timer. */
#define SHORTEST_FORECAST (2 * MILLISECOND)
#define WIDEST_MARGIN MILLISECOND

static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* On each side of a wait's expected end. So at most an eighth of the wait is spent spinning. */
static uint64_t margin(uint64_t length)
{
    return min_u64(length / 16, WIDEST_MARGIN);
}

static bool is_near(uint64_t length, uint64_t other)
{
    return max_u64(length, other) - min_u64(length, other) < margin(other);
}

bool backoff_spin(struct backoff *backoff, bool allowed)
{
    bool early = allowed && !backoff->gave_up && backoff->waited < YIELD_AFTER;
    if (backoff->rounds++ % 8 == 0 || !early) {
        uint64_t now = clock_now();
        if (!backoff->started)
            backoff->started = now;
        backoff->waited = now - backoff->started;
    }
    backoff->gave_up |= !allowed || backoff->waited >= SPIN_TIME >> backoff->long_waits % HALVINGS;
    if (backoff->gave_up && !is_near(backoff->waited, backoff->expected_length))
        return false;
    /* Near the expected end, a yield could lose the core for longer than a sleep would. */
    if (early || backoff->gave_up)
        relax();
    else
        sched_yield();
    return true;
}

uint64_t backoff_sleep_limit(const struct backoff *backoff)
{
    uint64_t awake_from = backoff->expected_length - margin(backoff->expected_length);
    return awake_from && backoff->waited <= awake_from ? awake_from - backoff->waited : UINT64_MAX;
}

uint64_t backoff_nap(const struct backoff *backoff)
{
    uint64_t nap = min_u64(max_u64(backoff->waited / 32, SHORTEST_NAP), LONGEST_NAP);
    return min_u64(nap, backoff_sleep_limit(backoff));
}

void backoff_learn(struct backoff *backoff, uint64_t length)
{
    backoff->long_waits = length > SPIN_TIME ? backoff->long_waits + 1 : 0;
    if (length < SHORTEST_FORECAST)
        return;
    uint64_t mean = (length + backoff->last_length) / 2;
    backoff->expected_length = backoff->forecasts && is_near(length, mean) ? mean : 0;
    backoff->last_length = length;
}

void backoff_restart(struct backoff *backoff)
{
    if (!backoff->rounds)
        return;
    backoff_learn(backoff, backoff->gave_up ? clock_now() - backoff->started : backoff->waited);
    backoff->started = backoff->waited = backoff->rounds = 0;
    backoff->gave_up = false;
}
