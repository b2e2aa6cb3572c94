#include "host/daemon/core/counters.h"

#include "base/clock.h"

/* No worker takes less over a call, or has more of them waiting. */
#define QUICKEST_CALL UINT64_C(2)
#define MOST_AT_ONCE UINT64_C(8192)

/* A value that has fallen, or is more than the worker can have reached, is a scribble. */
static void collect(_Atomic uint64_t *total, _Atomic uint64_t *seen, uint64_t value,
                    uint64_t possible)
{
    if (value <= *seen || value > possible)
        return;
    *total += min_u64(value - *seen, INT64_MAX - *total);
    *seen = value;
}

static void collect_histogram(struct histogram *total, struct histogram *seen,
                              const struct histogram *entry, uint64_t age)
{
    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++)
        collect(&total->counts[i], &seen->counts[i], entry->counts[i], age / QUICKEST_CALL);
    collect(&total->sum, &seen->sum, entry->sum,
            min_u64(age, INT64_MAX / MOST_AT_ONCE) * MOST_AT_ONCE);
}

void counters_collect(struct counters *total, struct counters_mark *mark,
                      const struct ledger_entry *entry, enum fault fault, uint64_t now)
{
    /* The worker goes on counting while we read. */
    uint64_t age = now - mark->started + SECOND;
    struct counters *seen = &mark->seen;
    collect(&total->calls, &seen->calls, entry->calls, age / QUICKEST_CALL);
    collect(&total->round_trips, &seen->round_trips, entry->round_trips, age / QUICKEST_CALL);
    collect_histogram(&total->queue_wait, &seen->queue_wait, &entry->queue_wait, age);
    collect_histogram(&total->call_latency, &seen->call_latency, &entry->call_latency, age);

    uint32_t kind = fault ? fault : entry->fault;
    if (!mark->faulted && kind && kind < FAULT_KINDS) {
        mark->faulted = true;
        total->faults[kind]++;
    }
}
