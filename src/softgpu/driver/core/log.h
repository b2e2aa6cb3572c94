/* Explains failures through the callbacks that the application registered. Nothing is printed. */
#pragma once

#include "base/error.h"
#include "softgpu/driver/core/api.h"

void log_failure(const struct error *error);

/* Logs why a call fails, and returns result. */
CUresult refuse(CUresult result, const char *format, ...) PRINTF_LIKE(2);
