/* The devices, whose descriptions arrive with the handshake and last for good. */
#pragma once

#include "channel/grant.h"
#include "guest/extension.h"

CUresult devices_describe(unsigned count, const struct bus_address *bus);

/* Reads CUDA_VISIBLE_DEVICES. */
CUresult devices_choose_visible(void);

int devices_visible(void);

/* NULL unless the ordinal names a visible device. */
const struct device_info *device_find(CUdevice ordinal);

/* Whether its type is one that CUDA has, be it a device or the host. */
static inline bool location_is_known(const CUmemLocation *location)
{
    return location->type && location->type <= CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT;
}
