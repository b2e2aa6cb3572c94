/* The table of what the program has mapped into its reservations. It owns its mappings. */
#pragma once

#include "guest/core/claims.h"
#include "guest/cuda/memory/pointer_facts.h"

struct device_mapping {
    struct range range;
    CUdevice device;
    uint64_t physical_id;
    uint8_t access[MOST_DEVICES];
    struct buffer_traits traits;
};

/* For a call that maps, unmaps or frees these addresses. */
void device_addresses_claim(struct claim *claim, uint64_t address, uint64_t size);

/* The worker may hand out addresses again before the thread that freed them has heard of it. */
void device_addresses_await(uint64_t address, uint64_t size);

/* Takes over one from malloc. */
void device_mappings_add(struct device_mapping *mapping);
void device_mappings_remove(uint64_t address, uint64_t size);
void device_mappings_set_access(uint64_t address, uint64_t size, const CUmemAccessDesc *access);

bool device_mappings_cover(uint64_t address, uint64_t size);

/* False, leaving the facts alone, unless memory is mapped at the address. */
bool device_mappings_describe(uint64_t address, const struct range *reservation,
                              struct pointer_facts *facts);
