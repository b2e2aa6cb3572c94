/* Appends one line for each call to the file that VGPU_TRACE names. See guest/extension.h. */
#pragma once

#include <stdbool.h>

#include "guest/trace.h"

bool trace_begin(struct trace_span *span);
void trace_end(const struct trace_span *span, const char *function, const char *status,
               bool succeeded, const struct trace_argument *arguments);

/* Counts a wait for the worker against this thread's call. */
void trace_round_trip(void);
