/* Counts durations in buckets. Any thread may record, and any thread or process may read. */
#pragma once

#include <stdatomic.h>

#include "base/util.h"

enum {
    /* 1, 1.5, 2, 3, 5 and 7 times each power of ten, from 1 µs to 70 s. */
    HISTOGRAM_BOUNDS = 48,
    HISTOGRAM_BUCKETS = HISTOGRAM_BOUNDS + 1,
};

/* A zeroed one is empty. */
struct histogram {
    _Atomic uint64_t counts[HISTOGRAM_BUCKETS];
    _Atomic uint64_t sum; /* nanoseconds */
};

/* For a counter that has one writer, and so needs no locked instruction. */
static inline void counter_add(_Atomic uint64_t *counter, uint64_t amount)
{
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + amount,
                          memory_order_relaxed);
}

/* The longest duration in a bucket, for all but the last. */
uint64_t histogram_bound(unsigned bucket);

void histogram_record(struct histogram *histogram, uint64_t nanoseconds);
uint64_t histogram_count(const struct histogram *histogram);

/* Estimates the duration that this fraction stayed within, as Prometheus does. 0 if it is empty. */
uint64_t histogram_quantile(const struct histogram *histogram, double fraction);
