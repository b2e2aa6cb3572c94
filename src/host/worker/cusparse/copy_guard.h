/*
 * Stands between NVIDIA's cuSPARSE and the driver's copies. The library works out addresses from
 * numbers that it reads back from the device, where a guest's kernels can change any, and the
 * driver takes a device address that it does not know for the worker's own memory.
 */
#pragma once

#include <stdbool.h>

/* Before the first call of the library that holds the address. From any thread. */
void copy_guard_install(const void *in_library);

/* Whether the library has since got the driver's functions through it. */
bool copy_guard_is_in_use(void);

/* Why it has refused a copy on this thread since it was last asked, or NULL. */
const char *copy_guard_take_refusal(void);
