/* What runs around each NVML function. NVML shares the process's one connection with CUDA. */
#pragma once

#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#include "guest/extension.h"
#include "implemented.h"

/* Refuses unless nvmlInit is in force. */
nvmlReturn_t enter_api(void);

/* Valid once enter_api has succeeded. */
const struct host_info *host(void);

/* NULL if the handle is no device's, or if there is nowhere to put the answer. */
const struct device_info *device_find(nvmlDevice_t handle, const void *output);

nvmlReturn_t give_text(char *output, unsigned length, const char *text);

static inline nvmlReturn_t leave(nvmlReturn_t status)
{
    return status;
}

static inline nvmlReturn_t refuse(nvmlReturn_t status)
{
    return status;
}
