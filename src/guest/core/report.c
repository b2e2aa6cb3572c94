#include "guest/core/report.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/hash.h"

/* Lock-free, so that it works in a forked child. Once the table is full, lines may repeat. */
bool report_is_first(const char *subject)
{
    static _Atomic uint64_t seen[512];
    uint64_t hash = hash_text(subject);
    for (size_t i = 0; i < COUNT_OF(seen); i++) {
        uint64_t held = 0;
        if (atomic_compare_exchange_strong(&seen[i], &held, hash))
            return true;
        if (held == hash)
            return false;
    }
    return true;
}

void report(const char *format, ...)
{
    char line[900];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    if (report_is_first(line))
        log_line("vgpu", "%s", line);
}

void report_each_time(const char *line)
{
    log_line("vgpu", "%s", line);
}

void report_unsupported(const char *what)
{
    report("%s is not supported. Run the program without the feature that needs it.", what);
}
