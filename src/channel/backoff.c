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

static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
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
    if (backoff->gave_up)
        return false;
    if (early)
        relax();
    else
        sched_yield();
    return true;
}

uint64_t backoff_nap(const struct backoff *backoff)
{
    return min_u64(max_u64(backoff->waited / 32, SHORTEST_NAP), LONGEST_NAP);
}

void backoff_restart(struct backoff *backoff)
{
    if (!backoff->rounds)
        return;
    bool was_long = backoff->gave_up && clock_now() - backoff->started > SPIN_TIME;
    *backoff = (struct backoff){.long_waits = was_long ? backoff->long_waits + 1 : 0};
}
