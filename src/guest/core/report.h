/* The only way in which the guest libraries print. */
#pragma once

#include "base/error.h"

/* Writes one line to stderr, unless that same line has been written already. */
void report(const char *format, ...) PRINTF_LIKE(1);

/* For something that can happen anew. */
void report_each_time(const char *line);

void report_unsupported(const char *what);
