/* Libraries: images that are loaded into each context that uses them. A library owns its kernels.
 */
#pragma once

#include "guest/core/context.h"

/*
 * CUDA lets a kernel's handle stand in for a function's. This gives the function in the current
 * context, and leaves any other handle as it is. May give up the lock.
 */
CUresult kernel_as_function(CUfunction *handle);
