/* The only way in which the guest libraries print. */
#pragma once

#include "base/error.h"

/* Writes one line to stderr, unless that same line has been written already. */
void report(const char *format, ...) PRINTF_LIKE(1);

/* True once for each subject, for those that may be put in several ways. */
bool report_is_first(const char *subject);

/* For something that can happen anew. */
void report_each_time(const char *line);

void report_unsupported(const char *what);
