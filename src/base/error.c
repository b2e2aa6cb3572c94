#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

bool fail(struct error *error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(error->text, sizeof error->text, format, args);
    va_end(args);
    return false;
}

bool fail_context(struct error *error, const char *format, ...)
{
    struct error cause = *error;
    struct error context;
    va_list args;
    va_start(args, format);
    vsnprintf(context.text, sizeof context.text, format, args);
    va_end(args);
    return fail(error, "%s: %s", context.text, cause.text);
}

void log_line(const char *program, const char *format, ...)
{
    int saved_errno = errno;
    char line[1024];
    size_t length = (size_t)snprintf(line, sizeof line, "%.32s: ", program);
    va_list args;
    va_start(args, format);
    vsnprintf(line + length, sizeof line - length - 1, format, args);
    va_end(args);

    /* Messages quote text from the peer, which must not forge lines or drive the terminal. */
    for (; line[length]; length++)
        if ((unsigned char)line[length] < ' ' || line[length] == 0x7f)
            line[length] = ' ';
    line[length++] = '\n';

    while (write(STDERR_FILENO, line, length) < 0 && errno == EINTR)
        continue;
    errno = saved_errno;
}
