/* A context's limits, some of which set memory aside. */
#pragma once

#include <cuda.h>

/* When the device's primary context is reset, and its limits with it. */
void context_limits_reset(CUdevice device);
