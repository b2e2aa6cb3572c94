/* What "vgpu tenant list" cannot find in the store. */
#pragma once

#include <jansson.h>

/*
 * {"listen": [vgpud's own addresses], "tenants": {NAME: its "use" in docs/tenants.md},
 * "quarantines": {NAME: {"reason", "ends"} of one that lifts by itself}}. The caller owns it.
 * NULL when memory runs out.
 */
json_t *live_usage_describe(void);
