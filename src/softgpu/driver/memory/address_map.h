/*
 * Everything that a device can address, sorted by address. Whoever inserts a region owns its bytes.
 * Running work reads the map without the driver's lock, through the two functions that say so.
 */
#pragma once

#include <stddef.h>

#include "softgpu/driver/core/api.h"
#include "softgpu/ptx/ptx.h"

struct device;

enum region_kind {
    REGION_MAPPED,     /* by cuMemMap; the owner is its allocation */
    REGION_MODULE,     /* a module's variables */
    REGION_PINNED,     /* by cuMemHostAlloc; the owner is its context */
    REGION_REGISTERED, /* by cuMemHostRegister; the owner is its context */
};

struct region {
    uint64_t address, size;
    uint8_t *host;
    enum region_kind kind;
    CUmemAccess_flags access;
    void *owner;
    const struct device *device; /* whose memory it is; NULL for the host's */
};

/* The region must overlap no other. Fails when out of memory. */
bool address_map_insert(const struct region *region);
void address_map_remove(uint64_t address);
void address_map_protect(uint64_t address, uint64_t size, CUmemAccess_flags access);

/* The lowest region that overlaps the range, or NULL. Valid until the map changes. */
const struct region *address_map_find(uint64_t address, uint64_t size);

/*
 * These two need no lock. There is no peer access, so a device reaches only its own memory and the
 * host's. With no device, as for a copy, all of it is in reach.
 */

/* The longest run of neighbours with the same rights around an address. */
bool address_map_resolve(void *device, uint64_t address, struct ptx_span *span);

/* Where the range's bytes are, or NULL if the device lacks the right to any. */
uint8_t *address_map_bytes(struct device *device, uint64_t address, uint64_t size, bool writing);
