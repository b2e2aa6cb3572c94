/* Serves cuMemAlloc from the window. A context owns its allocations. */
#pragma once

#include "host/worker/core/context.h"

void memory_close(struct context *context);
