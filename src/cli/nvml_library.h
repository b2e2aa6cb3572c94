/* Loads vgpu's own NVML into the command, for as long as the process lives. */
#pragma once

#include <nvml.h>

#include "base/error.h"

#define NVML(function) ((__typeof__(function) *)nvml_library_find(#function))

bool nvml_library_load(struct error *error);

/* NULL if the library does not export it. */
void *nvml_library_find(const char *function);
