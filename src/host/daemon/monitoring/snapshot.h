/*
 * Every tenant's figures at one moment, as JSON, for the metrics and for "vgpu top":
 *
 *   {device, started, time, tenants: [{id, state: {...}, counters: {...}}]}
 *
 * "vgpu top --json" shows the state as it is. Counters only grow, and times are in nanoseconds.
 */
#pragma once

#include <jansson.h>

/* The text must outlive the snapshots. */
void snapshots_init(const char *device);

/* The caller owns it. NULL if memory runs out. */
json_t *snapshot_take(void);
