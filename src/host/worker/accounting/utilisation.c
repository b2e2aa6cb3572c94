#include "host/worker/accounting/utilisation.h"

#include "base/clock.h"
#include "host/worker/core/tenant.h"

/* A word of recent_work holds a period's number above its busy time, so both change at once. */
#define PERIOD (SECOND / WORK_PERIODS)

void utilisation_add(unsigned gpu, uint64_t time, uint64_t now)
{
    counter_add(&tenant.entry->busy_time[gpu], time);
    uint64_t period = now / PERIOD;
    _Atomic uint64_t *word = &tenant.ledger->recent_work[gpu][period % WORK_PERIODS];
    uint64_t seen = *word, busy;
    do
        busy = min_u64((seen >> 32 == period ? (uint32_t)seen : 0) + time, UINT32_MAX);
    while (!atomic_compare_exchange_weak(word, &seen, period << 32 | busy));
}

unsigned utilisation_read(unsigned gpu)
{
    uint64_t now = clock_now(), busy = 0;
    for (unsigned i = 0; i < WORK_PERIODS; i++) {
        uint64_t word = tenant.ledger->recent_work[gpu][i];
        if (now / PERIOD - (word >> 32) < WORK_PERIODS)
            busy += (uint32_t)word;
    }
    return min_u64(100 * busy / (SECOND - PERIOD + now % PERIOD), 100);
}
