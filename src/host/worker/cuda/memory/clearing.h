/* Creates device memory that holds only zeros. The driver's may hold what another tenant left. */
#pragma once

#include "host/worker/core/dispatch.h"
#include "host/worker/driver/backend.h"

/* As cuMemCreate. It waits for the clearing, but for none of the guest's work. Dispatcher only. */
CUresult create_cleared_memory(struct call *call, CUdevice device, uint64_t size,
                               CUmemGenericAllocationHandle *physical);
