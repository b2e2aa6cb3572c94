/*
 * The range of addresses, unmapped in the guest, in which all of its device memory lies.
 * Areas are embedded in their owners' objects.
 */
#pragma once

#include <cuda.h>

#include "base/range_map.h"

/* More takes long enough to create, map, pin or free that it is done on another thread. */
#define LARGEST_QUICK_SIZE (4 * MIB)

struct area {
    struct range range;
    enum {
        AREA_BLOCK,
        AREA_RESERVATION,
        AREA_BUSY, /* a block that is being made or released, which no command finds */
    } kind;
};

/* Keeps the worker's own memory out of a range below the window, in place of any earlier one. */
bool window_keep_empty(uint64_t start, uint64_t end);

/* Reserves the window, in place of any earlier one, which must be empty. */
CUresult window_claim(uint64_t hint, uint64_t size, uint64_t *address);

bool window_contains(uint64_t address, uint64_t size);

/* Finds room for the area's size: at the hint if that is free, else low in the window. */
bool window_place(struct area *area, uint64_t alignment, uint64_t hint);
void window_remove(struct area *area);

/* The lowest area that ends after the address, or NULL. */
struct area *window_next(uint64_t address);

/* The area of this kind that holds the whole range, or NULL. */
struct area *window_find(uint64_t address, uint64_t size, unsigned kind);
