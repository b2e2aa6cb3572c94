/* A kernel's settings, which hold for its function in every context of a device, now and later. */
#pragma once

#include <cuda.h>

#include "base/buffer.h"

/* What can be set in a function: its attributes, and after them its cache preference. */
enum {
    FUNCTION_CACHE_CONFIG = CU_FUNC_ATTRIBUTE_MAX,
    FUNCTION_SETTING_COUNT
};

/* An attribute that does not exist must not pass for the cache preference. */
static inline unsigned setting_of_attribute(unsigned attribute)
{
    return attribute < CU_FUNC_ATTRIBUTE_MAX ? attribute : FUNCTION_SETTING_COUNT;
}

struct kernel_setting {
    CUdevice device;
    unsigned which;
    int value;
};

/* Adds one to an array of them, in place of any earlier value. */
static inline CUresult kernel_settings_keep(struct buffer *settings, struct kernel_setting setting)
{
    struct kernel_setting *kept = (struct kernel_setting *)settings->data;
    for (size_t i = 0; i < settings->size / sizeof *kept; i++) {
        if (kept[i].device == setting.device && kept[i].which == setting.which) {
            kept[i] = setting;
            return CUDA_SUCCESS;
        }
    }
    return buffer_append(settings, &setting, sizeof setting) ? CUDA_SUCCESS
                                                             : CUDA_ERROR_OUT_OF_MEMORY;
}
