/* Applies CUDA_VISIBLE_DEVICES as NVIDIA's driver does. */
#pragma once

#include "guest/extension.h"

/*
 * Fills in the host ordinals that the setting (NULL if unset) selects, and returns their count.
 * The list ends at the first entry that names no device. -1 if it names one twice.
 */
int visible_devices(const char *setting, const struct host_info *host,
                    uint32_t ordinals[MOST_DEVICES]);
