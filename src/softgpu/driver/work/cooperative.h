/*
 * Runs a grid whose blocks wait for each other. Each block has an executor of its own, and they
 * advance in rounds on the pool, so none needs a core or a thread to itself. Needs no lock.
 */
#pragma once

#include "softgpu/driver/core/context.h"
#include "softgpu/ptx/ptx.h"

/* For running work. Reports its own faults. */
void cooperative_run(const struct ptx_launch *launch, struct context *context);
