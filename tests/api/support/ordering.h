/*
 * A model of what CUDA promises about order, by vector clocks. It makes no CUDA call.
 * A lane is a stream, and a place counts the work that has been put in one.
 */
#pragma once

#include <stdbool.h>

enum {
    SEQUENCE_THREADS = 3,

    LANE_LEGACY = 0,
    FIRST_BLOCKING_LANE = 3, /* those between are non-blocking */
    FIRST_THREAD_LANE = 4,   /* each thread's own stream, which is blocking too */
    LANES = FIRST_THREAD_LANE + SEQUENCE_THREADS,
};

/* For each lane, the latest place that is known to come before. */
struct clock {
    unsigned places[LANES];
};

struct ordering {
    struct clock host, lanes[LANES];
};

/* The work that has used one buffer. */
struct uses {
    struct clock reads, writes;
};

void clock_join(struct clock *clock, const struct clock *other);

/* What new work in the lane would follow. */
struct clock ordering_ahead_of(const struct ordering *ordering, int lane);

/* Puts work in the lane, and returns its place. */
unsigned ordering_submit(struct ordering *ordering, int lane);

/* A lane with a use that a new one would race with, if it followed only this clock; else -1. */
int racing_lane(const struct uses *uses, bool writing, const struct clock *clock);
