/* A range of a file that processes share, and its mappings, which no child or core dump gets. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct region {
    int fd;
    uint64_t offset, size;
};

/* A sparse region in memory that no holder can resize. */
bool region_create(struct region *region, uint64_t size, struct error *error);

/* Maps a part of it at exactly this address, if that is free, or anywhere for 0. NULL on failure.
 */
void *region_map(const struct region *region, uint64_t offset, uint64_t size, uint64_t address);

/* The same, with mmap's protection. */
void *region_map_with(const struct region *region, uint64_t offset, uint64_t size, uint64_t address,
                      int access);

/* Maps all of it in place of what is there. A failure may leave a hole. */
bool region_map_over(const struct region *region, uint64_t address);

/* Keep other mappings out of a range: one that is free, or one whose mapping then goes. */
bool addresses_set_aside(uint64_t address, uint64_t size);
void addresses_vacate(uint64_t address, uint64_t size);
