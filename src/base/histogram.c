#include "base/histogram.h"

#define DECADE(tenth) \
    10 * (tenth), 15 * (tenth), 20 * (tenth), 30 * (tenth), 50 * (tenth), 70 * (tenth)

static const uint64_t bounds[HISTOGRAM_BOUNDS] = {
    DECADE(UINT64_C(100)),       DECADE(UINT64_C(1000)),       DECADE(UINT64_C(10000)),
    DECADE(UINT64_C(100000)),    DECADE(UINT64_C(1000000)),    DECADE(UINT64_C(10000000)),
    DECADE(UINT64_C(100000000)), DECADE(UINT64_C(1000000000)),
};

uint64_t histogram_bound(unsigned bucket)
{
    return bounds[bucket];
}

void histogram_record(struct histogram *histogram, uint64_t nanoseconds)
{
    /* From the short end, so that the quickest calls pay least. */
    unsigned bucket = 0;
    while (bucket < HISTOGRAM_BOUNDS && nanoseconds > bounds[bucket])
        bucket++;
    atomic_fetch_add_explicit(&histogram->counts[bucket], 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&histogram->sum, nanoseconds, memory_order_relaxed);
}

uint64_t histogram_count(const struct histogram *histogram)
{
    uint64_t count = 0;
    for (unsigned bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
        count += histogram->counts[bucket];
    return count;
}

uint64_t histogram_quantile(const struct histogram *histogram, double fraction)
{
    double rank = fraction * (double)histogram_count(histogram);
    if (rank <= 0)
        return 0;
    for (unsigned bucket = 0; bucket < HISTOGRAM_BOUNDS; bucket++) {
        double count = (double)histogram->counts[bucket];
        uint64_t lower = bucket ? bounds[bucket - 1] : 0;
        if (rank <= count)
            return lower + (uint64_t)((double)(bounds[bucket] - lower) * rank / count);
        rank -= count;
    }
    return bounds[HISTOGRAM_BOUNDS - 1];
}
