/* Host memory that the device can address: allocated here, or the caller's own. */
#pragma once

#include "softgpu/driver/core/context.h"

void pinned_release_all(const struct context *context);
