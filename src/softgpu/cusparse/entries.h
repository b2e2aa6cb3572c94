/*
 * A sparse operand of any format as a list of its entries. It is a private copy, whose indices have
 * been checked, so nothing that the program writes meanwhile can lead out of bounds.
 */
#pragma once

#include "softgpu/cusparse/operands.h"

/* Which arrays take part. */
enum {
    WITH_OUTER = 1 << 0,
    WITH_INNER = 1 << 1,
    WITH_BYTES = 1 << 2,   /* the values, as they are stored */
    WITH_NUMBERS = 1 << 3, /* the values, converted */
    PATTERN = WITH_OUTER | WITH_INNER,
};

struct entry {
    int64_t row, column;
    int64_t position; /* among the operand's values */
    union {
        double complex number;
        uint8_t bytes[sizeof(double complex)];
    };
};

/* Starts zeroed. Free its items whatever has failed. */
struct entries {
    struct entry *items;
    size_t count, capacity;
};

bool entries_add(const struct sparse_task *task, struct entries *list, struct entry entry);

/* Adds those of an operand, after its operation. */
bool entries_read(const struct sparse_task *task, int place, unsigned parts, struct entries *list);

/* Both take those from the first on. Equal ones keep their order, and merging sums them. */
void entries_sort(struct entries *list, size_t first, bool by_column);
void entries_merge(struct entries *list, size_t first);

/* Into the result, which has no blocks. They must be sorted as it is. */
bool entries_write(const struct sparse_task *task, unsigned parts, const struct entries *list);
