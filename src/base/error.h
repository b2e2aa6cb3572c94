/* Carries the cause of a failure up to the one place that prints it. The caller owns the object. */
#pragma once

#include "base/util.h"

struct error {
    char text[512];
};

/* Says what failed, why, and what to do. Returns false, for "return fail(...)". */
bool fail(struct error *error, const char *format, ...) PRINTF_LIKE(2);

/* Puts "context: " in front of the cause that the error already holds. Returns false. */
bool fail_context(struct error *error, const char *format, ...) PRINTF_LIKE(2);

/* What to do about an errno that means a lack of descriptors or of a writable disk, else "usual".
 */
const char *remedy_for(int cause, const char *usual);

/* Writes "program: message" to stderr as one line, with control characters replaced. */
void log_line(const char *program, const char *format, ...) PRINTF_LIKE(2);
