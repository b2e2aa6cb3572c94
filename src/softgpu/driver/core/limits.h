/* A context's limits. */
#pragma once

#include "softgpu/driver/core/context.h"

void limits_reset(struct context *context);
