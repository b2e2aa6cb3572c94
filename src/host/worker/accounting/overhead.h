/*
 * Charges the device memory that the driver takes by itself: for the bare context, and then for
 * modules and their variables, limits, libraries and graphs. It is what NVML shows of this process
 * beyond its allocations, or an estimate if that is more, as a driver may take the memory only
 * later. NVML is slow, so this is for jobs and releases.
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

/* Whether that would do nothing, and no NVML call would hold up a change. Quick. */
bool overhead_is_settled(CUdevice device);

/*
 * Around a change to a CHARGE_CREATED charge and to its memory. While the two differ, a measurement
 * would let that much overhead go uncharged.
 */
void overhead_begin_change(void);
void overhead_end_change(void);
