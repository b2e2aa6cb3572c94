/* Creates device memory that holds only zeros. The driver's may hold what another tenant left. */
#pragma once

#include "host/worker/accounting/quota.h"

struct new_memory {
    uint64_t size;
    struct charge *charge; /* an empty one, of CHARGE_CREATED on the device */
    CUmemGenericAllocationHandle physical;
};

/* Whether creating it now would take no time, and need no wait for a turn. NULL is no context. */
bool cleared_memory_is_quick(const struct context *context, uint64_t size);

/* In a job: charges, creates and clears it. It waits for none of the guest's work. */
CUresult cleared_memory_create(struct call *call, struct new_memory *memory);

/* Releases it, and empties the charge. */
void cleared_memory_discard(struct new_memory *memory);

/* Hands it over to a mapping, or discards it. */
CUresult cleared_memory_map(struct new_memory *memory, uint64_t address);

/* Ends that mapping, and empties the charge. */
void cleared_memory_unmap(uint64_t address, struct charge *charge);
