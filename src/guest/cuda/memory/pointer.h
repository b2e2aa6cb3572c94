/* What a pointer is. */
#pragma once

#include "guest/core/context.h"

/* Whether a synchronous copy or fill waits even if it is all on the device. */
bool pointer_always_synchronizes(uint64_t address, const struct context *context);
