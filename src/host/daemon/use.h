/* What "vgpu tenant list" cannot find in the store. */
#pragma once

#include <jansson.h>

#include "host/daemon/accounts.h"

/* In bytes, as its workers report them. */
json_int_t use_memory(const struct account *account, unsigned gpu);
json_int_t use_host_memory(const struct account *account);

/*
 * {"listen": [vgpud's own addresses], "tenants": {NAME: its "use" in docs/tenants.md}}. The caller
 * owns it. NULL when memory runs out.
 */
json_t *use_describe(void);
