/* The numbers that bound a tenant, and the one table that names them to users and to the store. */
#pragma once

#include <stddef.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "link/stream/pump.h"

/* A fault counts towards quarantine for this long. */
#define FAULT_WINDOW (600 * SECOND)

enum {
    MOST_FAULTS = 100
};

/* 0 is no limit. The weight is never 0. */
struct limits {
    uint64_t memory;      /* bytes, on each of its GPUs */
    uint64_t host_memory; /* bytes that it may pin or queue */
    uint64_t weight;
    uint64_t ceiling; /* percent of a GPU's time */
    uint64_t calls_per_second;
    uint64_t processes;
    uint64_t kernel_time; /* nanoseconds */
    uint64_t faults;      /* this many within FAULT_WINDOW put it in quarantine */
    uint64_t silence;     /* nanoseconds, for which a stream's other end may say nothing */
};

/* Even so, what a machine that has vanished held is freed in the end. */
#define NO_LIMITS ((struct limits){.weight = 1, .silence = USUAL_SILENCE_LIMIT})

enum limit_unit {
    LIMIT_COUNT,
    LIMIT_BYTES,
    LIMIT_PERCENT,
    LIMIT_TIME,
};

struct limit_kind {
    const char *name; /* of its option, and of its row in the store */
    const char *json_name;
    size_t offset;
    enum limit_unit unit;
    uint64_t least, most;
    uint64_t none; /* what "none" stands for */
};

enum {
    LIMIT_KINDS = sizeof(struct limits) / sizeof(uint64_t)
};

/* Ends with an entry that has no name. */
extern const struct limit_kind limit_kinds[LIMIT_KINDS + 1];

/* NULL if there is none. */
const struct limit_kind *limit_named(const char *name);

unsigned limit_bit(const struct limit_kind *kind);
uint64_t limit_get(const struct limits *limits, const struct limit_kind *kind);
void limit_set(struct limits *limits, const struct limit_kind *kind, uint64_t value);
bool limit_allows(const struct limit_kind *kind, uint64_t value);

/* Both know "none". */
bool limit_parse(const struct limit_kind *kind, const char *text, uint64_t *value,
                 struct error *error);
struct quantity_text limit_format(const struct limit_kind *kind, uint64_t value);

/* What holds where the operator has chosen nothing. Only a tenant that was added is bounded. */
struct limits limits_by_default(bool added);
