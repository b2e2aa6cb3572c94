/* What each table of memory can say of an address. */
#pragma once

#include "base/range_map.h"
#include "guest/core/context.h"

enum space {
    SPACE_INVALID,
    SPACE_DEVICE,
    SPACE_SHARED,  /* pinned in the arena, where the device reaches it */
    SPACE_PRIVATE, /* pinned as far as the program knows, but out of the worker's sight */
    SPACE_PAGEABLE,
};

/* What pointer.c keeps with each allocation. All zero in a new one. */
struct buffer_traits {
    uint64_t id; /* given when it is first asked for */
    bool always_synchronizes;
};

struct pointer_facts {
    CUmemorytype type;
    bool is_managed;
    const struct context *context;
    CUdevice device;
    uint64_t start, size;
    uint64_t on_device, on_host; /* the same byte as each side names it, or 0 */
    const void *pool;
    struct buffer_traits *traits;
    bool is_read_only; /* for the device */

    /* Only for memory that the program mapped itself. */
    const struct range *mapping;
    uint64_t physical_id;
};
