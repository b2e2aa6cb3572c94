/*
 * What kernels print, and the text of their failed assertions. As with NVIDIA's driver, it comes
 * out only in calls that wait, before a host function, and at a fault.
 */
#pragma once

#include "softgpu/driver/core/device.h"

/* Sets how many bytes may wait. Past that, the oldest are lost, and a line says so. Any lock. */
void console_resize(const struct device *device, size_t capacity);

/* For a ptx_launch, whose memory is the device. They need no lock. */
void console_print(void *device, const char *text, size_t length);
void console_print_assertion(void *device, const char *text, size_t length);

/* Writes it to stdout and stderr. Any lock. */
void console_flush(const struct device *device);
