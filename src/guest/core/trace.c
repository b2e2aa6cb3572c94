#include "guest/core/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "guest/core/report.h"

enum {
    UNOPENED = -2,
    OFF = -1
};

static _Atomic int file = UNOPENED;
static _Thread_local bool inside_call;
static _Thread_local uint64_t round_trips;

struct line {
    size_t length;
    char text[4000];
};

static void open_file(void)
{
    const char *path = secure_getenv("VGPU_TRACE");
    bool wanted = path && *path;
    file = wanted ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666) : OFF;
    if (wanted && file == OFF)
        report("cannot write the trace to %s: %s. Set VGPU_TRACE to another file.", path,
               strerror(errno));
}

bool trace_begin(struct trace_span *span)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (file == UNOPENED)
        pthread_once(&once, open_file);
    if (file == OFF || inside_call)
        return false;
    inside_call = true;
    *span = (struct trace_span){clock_now(), round_trips};
    return true;
}

void trace_round_trip(void)
{
    round_trips++;
}

static void PRINTF_LIKE(2) add(struct line *line, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int added =
        vsnprintf(line->text + line->length, sizeof line->text - line->length, format, args);
    va_end(args);
    line->length = min_u64(line->length + added, sizeof line->text - 1);
}

/* Addresses and handles are far larger than any size or count, and read best in hex. */
static void add_integer(struct line *line, const void *value, size_t size)
{
    uint64_t bits = 0;
    memcpy(&bits, value, size);
    if (size < sizeof bits)
        add(line, "%" PRId32, (int32_t)bits);
    else
        add(line, bits >> 40 ? "0x%" PRIx64 : "%" PRIu64, bits);
}

static void add_text(struct line *line, const char *text)
{
    add(line, "\"");
    for (size_t i = 0; text[i] && i < 400; i++) {
        bool plain = text[i] >= ' ' && text[i] <= '~' && text[i] != '"' && text[i] != '\\';
        add(line, plain ? "%c" : "\\x%02x", (uint8_t)text[i]);
    }
    add(line, "\"");
}

static void add_words(struct line *line, const uint8_t *value, size_t size)
{
    for (size_t at = 0; at < min_u64(size, 32); at += sizeof(uint32_t)) {
        add(line, at ? "," : "{");
        add_integer(line, value + at, min_u64(size - at, sizeof(uint32_t)));
    }
    add(line, "}");
}

static void add_argument(struct line *line, const struct trace_argument *argument, bool succeeded)
{
    const void *value = argument->value;
    switch (argument->type_class) {
    case TRACE_CLASS_TEXT:
    case TRACE_CLASS_POINTER:
        value = *(const void *const *)value;
        if (value && argument->type_class == TRACE_CLASS_TEXT)
            add_text(line, value);
        else
            add(line, "0x%" PRIxPTR, (uintptr_t)value);
        if (value && succeeded && (argument->output_size == 4 || argument->output_size == 8)) {
            add(line, "->");
            add_integer(line, value, argument->output_size);
        }
        return;
    case TRACE_CLASS_REAL:
        add(line, "%g",
            argument->size == sizeof(float) ? *(const float *)value : *(const double *)value);
        return;
    case TRACE_CLASS_STRUCT:
    case TRACE_CLASS_UNION:
        add_words(line, value, argument->size);
        return;
    default:
        add_integer(line, value, argument->size);
    }
}

void trace_end(const struct trace_span *span, const char *function, const char *status,
               bool succeeded, const struct trace_argument *arguments)
{
    uint64_t duration = clock_now() - span->started;
    int saved_errno = errno;
    struct line line;
    line.length = 0;
    add(&line, "pid=%d thread=%ld %s(", getpid(), syscall(SYS_gettid), function);
    for (const struct trace_argument *argument = arguments; argument->name; argument++) {
        add(&line, "%s%s=", argument == arguments ? "" : ", ", argument->name);
        add_argument(&line, argument, succeeded);
    }
    add(&line, ") = %s %" PRIu64 ".%03" PRIu64 "us round_trips=%" PRIu64, status ? status : "done",
        duration / MICROSECOND, duration % MICROSECOND, round_trips - span->round_trips);
    line.text[line.length++] = '\n';
    /* One appending write, so that the lines of several processes never mix. */
    if (TEMP_FAILURE_RETRY(write(file, line.text, line.length)) < 0)
        report("cannot write the trace: %s. Set VGPU_TRACE to another file.", strerror(errno));
    inside_call = false;
    errno = saved_errno;
}
