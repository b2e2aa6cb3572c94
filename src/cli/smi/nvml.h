/* Reads all that vgpu's own NVML knows, from the server in VGPU_SERVER. */
#pragma once

#include <jansson.h>

#include "base/error.h"

/*
 * The report that "vgpu smi --json" prints, for the caller to own. What NVML does not support is
 * null. On failure the result is NULL, and the error is empty if NVML has itself said why.
 */
json_t *nvml_report(struct error *error);
