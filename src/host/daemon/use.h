/* What "vgpu tenant list" cannot find in the store. */
#pragma once

#include <jansson.h>

/*
 * {"listen": [vgpud's own addresses], "tenants": {NAME: its "use" in docs/tenants.md}}. The caller
 * owns it. NULL when memory runs out.
 */
json_t *use_describe(void);
