/*
 * Charges the device memory that the driver takes by itself: for the bare context, and then for
 * modules and their variables, limits, libraries and graphs. It is what NVML shows of this process
 * beyond its allocations, or an estimate if that is more, as a driver may take the memory only
 * later. Dispatcher only.
 */
#pragma once

#include "host/worker/accounting/quota.h"

/* Retains a primary context that does not exist yet, if the quota has room for it. */
CUresult overhead_create_primary(struct call *call, CUdevice device, CUcontext *primary);

/* After it has ended. */
void overhead_forget_primary(CUdevice device);

/* Around the life of each of the guest's contexts. */
void overhead_open(CUdevice device);
void overhead_close(CUdevice device);

/*
 * After a call that may have taken some, whose estimate it adds. If the quota has no room it fails
 * with no change, and the caller undoes that call.
 */
CUresult overhead_admit(struct call *call, CUdevice device, uint64_t estimate);

/* After some may have been freed. */
void overhead_withdraw(CUdevice device, uint64_t estimate);

/* Catches up, now and then, with what the driver has taken during other calls. */
void overhead_refresh(CUdevice device);
