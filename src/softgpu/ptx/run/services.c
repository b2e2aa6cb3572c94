/* printf and assert. A kernel's format string is parsed here, and never reaches libc as it is. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "softgpu/ptx/run/machine.h"

enum {
    MAX_TEXT = 16 << 20 /* of one call */
};

/* One lane's call. */
struct request {
    struct warp *warp;
    const struct op *op;
    unsigned lane;
    uint64_t arguments;
    int argument_count;
    char *text; /* from malloc */
    size_t length, capacity;
};

static bool has_failed(const struct request *request)
{
    return request->warp->executor->status != PTX_OK;
}

static uint64_t read_memory(const struct request *request, uint64_t address, unsigned bytes)
{
    uint64_t value = 0;
    const uint8_t *host = locate_lane(request->warp, request->op, request->lane, SPACE_GENERIC,
                                      address, bytes, false);
    if (host)
        memcpy(&value, host, bytes);
    return value;
}

static void run_out_of_memory(const struct request *request)
{
    warp_fault(request->warp, request->op, request->lane, PTX_OUT_OF_MEMORY,
               "the host has no memory left for what the kernel prints");
}

static size_t measure_string(const struct request *request, uint64_t address, size_t limit)
{
    size_t length = 0;
    while (length < limit && read_memory(request, address + length, 1))
        length++;
    return length;
}

static void read_string(const struct request *request, uint64_t address, char *text, size_t limit)
{
    size_t length = 0;
    while (length < limit && (text[length] = (char)read_memory(request, address + length, 1)))
        length++;
    text[length] = '\0';
}

/* From malloc, or NULL after a fault. */
static char *copy_string(const struct request *request, uint64_t address, size_t limit)
{
    size_t length = measure_string(request, address, limit);
    char *text = malloc(length + 1);
    if (text)
        read_string(request, address, text, length);
    else
        run_out_of_memory(request);
    return text;
}

static uint64_t next_argument(struct request *request, unsigned bytes)
{
    request->arguments = align_up(request->arguments, bytes) + bytes;
    request->argument_count++;
    return read_memory(request, request->arguments - bytes, bytes);
}

static bool make_room(struct request *request, size_t length)
{
    if (request->length + length < request->capacity)
        return true;
    size_t capacity = 2 * (request->length + length) + 256;
    char *grown = realloc(request->text, capacity);
    if (!grown) {
        run_out_of_memory(request);
        return false;
    }
    request->text = grown;
    request->capacity = capacity;
    return true;
}

/* The specification is built by append_conversion, from conversions that it has checked. */
static void append(struct request *request, const char *specification, ...)
{
    for (size_t length = 0; request->length < MAX_TEXT && make_room(request, length);) {
        va_list arguments;
        va_start(arguments, specification);
        size_t room = request->capacity - request->length;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
        int needed = vsnprintf(request->text + request->length, room, specification, arguments);
#pragma GCC diagnostic pop
        va_end(arguments);
        length = needed > 0 ? (size_t)needed : 0;
        if (length < room) {
            request->length += length;
            return;
        }
    }
}

static int parse_size(struct request *request, const char **format)
{
    int64_t size = 0;
    if (**format == '*') {
        ++*format;
        size = (int32_t)next_argument(request, 4);
    }
    for (; **format >= '0' && **format <= '9'; ++*format)
        size = size > MAX_TEXT || size < 0 ? size : 10 * size + (**format - '0');
    return size > MAX_TEXT ? MAX_TEXT : size < -MAX_TEXT ? -MAX_TEXT : (int)size;
}

static void append_string(struct request *request, const char *specification, int width,
                          int precision)
{
    uint64_t address = next_argument(request, 8);
    char *text =
        address ? copy_string(request, address, precision < 0 ? MAX_TEXT : precision) : NULL;
    append(request, specification, width, precision, text ? text : "(null)");
    free(text);
}

/* Takes the text from a "%", and returns what follows the conversion. */
static const char *append_conversion(struct request *request, const char *start)
{
    const char *format = start + 1 + strspn(start + 1, "-+ #0");
    int flags = (int)min_u64(format - start, 8), width = parse_size(request, &format),
        precision = -1;
    if (*format == '.') {
        format++;
        precision = parse_size(request, &format);
    }
    size_t shorts = strspn(format, "h"), longs = strspn(format + shorts, "lzjt");
    format += shorts + longs;
    char kind = *format, specification[32];
    bool integer = kind && strchr("diouxX", kind);
    snprintf(specification, sizeof specification, "%.*s*.*%s%c", flags, start, integer ? "ll" : "",
             kind);
    if (integer) {
        enum type type = (kind == 'd' || kind == 'i' ? TYPE_S32 : TYPE_U32) +
                         (longs ? 1 : -(int)min_u64(shorts, 2));
        append(request, specification, width, precision,
               (long long)type_extend(type, next_argument(request, longs ? 8 : 4)));
    } else if (kind && strchr("aAeEfFgG", kind)) {
        append(request, specification, width, precision,
               ptx_to_double(next_argument(request, 8), TYPE_F64, false));
    } else if (kind == 's') {
        append_string(request, specification, width, precision);
    } else if (kind == 'c') {
        append(request, specification, width, -1, (int)next_argument(request, 4));
    } else if (kind == 'p') {
        append(request, specification, width, -1, (void *)(uintptr_t)next_argument(request, 8));
    } else {
        append(request, "%.*s", kind == '%' ? 1 : (int)(format - start) + (kind != '\0'), start);
    }
    return format + (kind != '\0');
}

static void print(struct request *request, uint64_t format_address)
{
    char *text = copy_string(request, format_address, MAX_TEXT);
    for (const char *format = text; format && *format;) {
        size_t plain = strcspn(format, "%");
        append(request, "%.*s", (int)plain, format);
        format = format[plain] ? append_conversion(request, format + plain) : format + plain;
    }
    const struct ptx_launch *launch = request->warp->executor->launch;
    if (!has_failed(request) && launch->print && request->length)
        launch->print(launch->memory, request->text, request->length);
    free(request->text);
    free(text);
}

/* As on a GPU, the result is the number of arguments, or -1 with no format. */
HANDLER(run_print)
{
    FOR_EACH_LANE (lane, warp->active) {
        struct request request = {
            .warp = warp, .op = op, .lane = lane, .arguments = lane_pair(ROW(3), ROW(4), lane)};
        uint64_t format = lane_pair(ROW(1), ROW(2), lane);
        if (format)
            print(&request, format);
        if (has_failed(&request))
            return NULL;
        ROW(0)[lane] = format ? (uint32_t)request.argument_count : UINT32_MAX;
    }
    return op + 1;
}

HANDLER(run_assert)
{
    unsigned lane = __builtin_ctz(warp->active);
    struct request request = {.warp = warp, .op = op, .lane = lane};
    char message[1024], file[1024], function[1024];
    read_string(&request, lane_pair(ROW(0), ROW(1), lane), message, sizeof message - 1);
    read_string(&request, lane_pair(ROW(2), ROW(3), lane), file, sizeof file - 1);
    read_string(&request, lane_pair(ROW(5), ROW(6), lane), function, sizeof function - 1);
    const struct ptx_launch *launch = warp->executor->launch;
    const uint32_t *block = warp->executor->specials + SPECIAL_BLOCK, *size = launch->block;
    uint32_t thread = warp->index * WARP_SIZE + lane;
    append(&request, "%s:%u: %s: block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%s` failed.\n",
           file, ROW(4)[lane], function, block[0], block[1], block[2], thread % size[0],
           thread / size[0] % size[1], thread / size[0] / size[1], message);
    if (!has_failed(&request) && launch->print_assertion)
        launch->print_assertion(launch->memory, request.text, request.length);
    free(request.text);
    return warp_fault(warp, op, lane, PTX_ASSERT, "%s:%u: %s: Assertion `%s` failed", file,
                      ROW(4)[lane], function, message);
}

handler_table service_handlers = {[OP_PRINT] = run_print, [OP_ASSERT] = run_assert};
