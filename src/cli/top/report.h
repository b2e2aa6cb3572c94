/* Turns two of vgpud's snapshots (host/daemon/monitoring/snapshot.h) into what "vgpu top --json"
 * prints. */
#pragma once

#include <jansson.h>

/* The caller owns the result, which is NULL if the later snapshot lacks something. */
json_t *report_between(json_t *earlier, json_t *later);
