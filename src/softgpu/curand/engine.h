/*
 * A type of generator. Each spreads its output over many sequences, one for each of a GPU's
 * threads, just as NVIDIA's cuRAND does. None needs a lock.
 */
#pragma once

#pragma GCC visibility push(default)
#include <curand.h>
#pragma GCC visibility pop

#include "api/curand/rules.h"

/* Where a generator is. The calls move it, before their work has run. */
struct cursor {
    uint64_t offset; /* where a new seed starts */
    unsigned phase;  /* Philox's place in its group of four */
    unsigned lane;   /* Philox's next sequence */
};

/* One call for values. */
struct draw {
    struct options options;
    struct cursor cursor;
    enum distribution distribution;
    uint64_t count;
    double mean, deviation; /* a Poisson distribution's mean is its lambda */
    enum poisson_method {
        BY_HISTOGRAM,
        BY_INVERSION,
        BY_NORMAL,
    } method;
    const struct poisson_table *table;
};

struct engine {
    size_t state_size;
    /* Both come before the first fill, and again after an option has been set. May be NULL. */
    void (*start_cursor)(struct cursor *cursor);
    void (*start_state)(void *state, const struct options *options, uint64_t offset);
    /* May be NULL. */
    void (*advance)(struct cursor *cursor, const struct draw *draw);
    void (*fill)(void *state, const struct draw *draw, uint8_t *values);
};

extern const struct engine xorwow_engine, mrg32k3a_engine, philox_engine, mtgp32_engine,
    mt19937_engine, sobol_engine;
