/* Asks NVML how much of a device's memory this process holds. For one thread at a time. */
#pragma once

#include "host/worker/driver/backend.h"

/* False if NVML has no figure for this process. */
bool process_memory_read(CUdevice device, uint64_t *bytes);

/*
 * In a container, NVML may list this process under the pid that it has outside. This finds that
 * pid, and notes it in the ledger. It needs a context on the device.
 */
void process_memory_find_pid(CUdevice device);
