#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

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

const char *remedy_for(int cause, const char *usual)
{
    if (cause == EMFILE)
        return "Raise the limit on open files (ulimit -n, or LimitNOFILE for a service).";
    if (cause == ENFILE)
        return "Raise the machine's limit on open files (fs.file-max).";
    if (cause == ENOSPC || cause == EDQUOT)
        return "Make room on that disk.";
    return cause == EROFS ? "Mount it writable, or choose another place." : usual;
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
    length = strlen(text_make_safe(line));
    line[length++] = '\n';

    while (write(STDERR_FILENO, line, length) < 0 && errno == EINTR)
        continue;
    errno = saved_errno;
}
