/*
 * Spreads a job's items over the cores. The stream's own thread always takes part, so no job waits
 * for another; helpers, one for each further core, start with the first job. Needs no lock.
 */
#pragma once

#include "softgpu/driver/core/context.h"

typedef void pool_function(const void *job, struct context *context, uint64_t first,
                           uint64_t count);

/* Returns once items [0, count) are done, or the context has stopped and none is running. */
void pool_run(struct context *context, pool_function *function, const void *job, uint64_t count);

/* Which multiprocessor the calling thread stands for. */
unsigned pool_lane(void);
