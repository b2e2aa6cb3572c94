#include "host/worker/accounting/call_rate.h"

#include "base/clock.h"
#include "host/worker/core/session.h"

/* What a quiet tenant may spend at once. It also makes up for sleeps that run long. */
#define BURST (100 * MILLISECOND)
/* Between two looks at the jobs and the rules. */
#define LONGEST_NAP (2 * MILLISECOND)

/* Takes the tenant's next free place, so that its processes are served in order. */
static uint64_t reserve(uint64_t rate)
{
    uint64_t now = clock_now(), paid = tenant.ledger->calls_paid_until;
    while (!atomic_compare_exchange_weak(&tenant.ledger->calls_paid_until, &paid,
                                         max_u64(paid, now) + SECOND / rate))
        continue;
    return paid > BURST ? paid - BURST : 0;
}

/* Discovery has deadlines, so the handshake is free. One that goes on and on is not. */
static bool is_handshake(void)
{
    static unsigned free_calls;
    return !session.arena && free_calls++ < session.device_count + 2;
}

void call_rate_wait(void (*meanwhile)(void))
{
    if (is_handshake())
        return;
    uint64_t booked_at = 0, due = 0;
    for (uint64_t rate; (rate = tenant.rules->calls_per_second);) {
        if (rate != booked_at)
            due = reserve(booked_at = rate);
        uint64_t now = clock_now();
        if (now >= due)
            return;
        meanwhile();
        struct timespec nap = to_timespec(min_u64(due - now, LONGEST_NAP));
        nanosleep(&nap, NULL);
    }
}
