/*
 * Device memory. Its addresses are inaccessible to the process; the bytes are at an alias that
 * only the address map knows. Pinned memory is at the same address for both.
 */
#pragma once

#include "softgpu/driver/core/context.h"
#include "softgpu/driver/memory/address_map.h"

/* Whether the address is a device's, mapped or not, and so never to be touched directly. */
bool memory_is_device(uint64_t address);

/* Memory for the driver's own use. The caller owns it, and frees it with the same region. */
CUresult memory_allocate(struct device *device, uint64_t size, struct region *region);
void memory_free(struct device *device, const struct region *region);

/* Makes new memory differ from zeros, as a program must expect. Needs no lock. */
void memory_fill_with_junk(uint8_t *bytes, uint64_t size);

/* The bytes from the start of the first row to the end of the last; UINT64_MAX on overflow. */
uint64_t pitched_extent(uint64_t width, uint64_t height, uint64_t pitch);

/* For running work: address_map_bytes, which faults the context if it has no right to them. */
uint8_t *memory_access(struct context *context, struct device *device, const char *user,
                       uint64_t address, uint64_t size, bool writing);
