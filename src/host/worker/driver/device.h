/* The backend's devices, which the guest names by their ordinals. */
#pragma once

#include "host/worker/driver/backend.h"

CUresult device_get(uint32_t ordinal, CUdevice *device);

/* CUDA and NVML number devices differently. */
nvmlReturn_t device_monitor(CUdevice device, nvmlDevice_t *monitored);

/* The GPU that a MIG device is a part of. Any other device is its own. */
nvmlDevice_t device_whole(nvmlDevice_t monitored);

/* Describes ordinary memory on the device, for cuMemCreate. */
CUmemAllocationProp device_memory_kind(CUdevice device);

/* Maps the memory, and lets the device read and write it. */
CUresult device_map(CUdevice device, CUmemGenericAllocationHandle physical, uint64_t address,
                    uint64_t size);

/* The unit in which the device's memory is created and mapped. */
CUresult device_granularity(CUdevice device, uint64_t *granularity);
