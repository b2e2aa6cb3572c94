/*
 * An ordered set of disjoint address ranges, with look-up and first-fit search in O(log n).
 * Ranges are embedded in the caller's objects, and the caller owns them. A zeroed map is empty.
 */
#pragma once

#include "base/util.h"

struct range {
    uint64_t start, size;

    /* Kept by the map: the subtree's extent and its widest inner gap. */
    struct range *left, *right;
    uint64_t lowest, highest, widest_gap;
};

struct range_map {
    struct range *root;
};

/* The range must not be empty, wrap around, or overlap one in the map. */
void range_map_insert(struct range_map *map, struct range *range);
void range_map_remove(struct range_map *map, struct range *range);

/* Removes and frees the ranges that overlap [start, start + size), which came from malloc. */
void range_map_free_within(struct range_map *map, uint64_t start, uint64_t size);

/* The lowest range that ends after the address, or NULL. */
struct range *range_map_next(const struct range_map *map, uint64_t address);

/* The lowest range that overlaps [start, start + size), or NULL. */
struct range *range_map_overlap(const struct range_map *map, uint64_t start, uint64_t size);

/* The range that starts exactly there, or NULL. */
struct range *range_map_at(const struct range_map *map, uint64_t start);

/*
 * Inserts a range at the lowest aligned place in [base, base + length) that has room for its size.
 * The map must hold nothing outside those bounds.
 */
bool range_map_place(struct range_map *map, struct range *range, uint64_t base, uint64_t length,
                     uint64_t alignment);
