/* Ranges of device addresses, each with an alias of the same size where its bytes can be put. */
#pragma once

#include "base/range_map.h"

#define GRANULARITY (2 * MIB)

struct reservation {
    struct range range;
    uint8_t *alias;
};

/* Both start out inaccessible. Uses the hint if it is free. Logs why, if it returns NULL. */
struct reservation *reservation_create(uint64_t size, uint64_t alignment, uint64_t hint);
void reservation_destroy(struct reservation *reservation);

/* The reservation that holds the whole range, or NULL. */
struct reservation *reservation_find(uint64_t address, uint64_t size);
