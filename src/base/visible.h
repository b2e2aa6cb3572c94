/* Applies CUDA_VISIBLE_DEVICES as NVIDIA's driver does. */
#pragma once

#include <stdint.h>

/*
 * Fills in the ordinals that the setting (NULL if unset) selects among at most 64 devices, and
 * returns their count. The list ends at the first entry that names no device. -1 if it names one
 * twice.
 */
int visible_devices(const char *setting, const uint8_t *const uuids[], unsigned device_count,
                    uint32_t ordinals[]);
