/*
 * Addresses for device memory that the guest must not reach, though all of a process's kernels
 * share its mappings. No copy can name them, and a kernel that looks for them faults at the first
 * miss.
 */
#pragma once

#include "host/worker/core/call.h"
#include "host/worker/driver/backend.h"

/* Reserves enough for all of the device's memory, until the worker ends. */
CUresult secret_place_reserve(struct call *call, CUdevice device, CUdeviceptr *address,
                              uint64_t *size);
