/* The devices' primary contexts, which are charged for as long as they exist. From any thread. */
#pragma once

#include "host/worker/core/call.h"

/* The first holder creates it, which is slow, and fails if the quota has no room. */
CUresult primary_retain(struct call *call, CUdevice device, CUcontext *primary);

/* The last ends it, which is slow too. */
void primary_release(CUdevice device);
