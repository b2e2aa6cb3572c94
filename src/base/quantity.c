#include "base/quantity.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/text.h"

#define DIGITS "0123456789"

/* Tables of these are in rising order, and end with a scale of 0. */
struct unit {
    uint64_t scale;
    const char *names[4]; /* the first is the one shown */
};

static const struct unit size_units[] = {
    {1, {"", "B"}},
    {KIB, {"K", "KB", "Ki", "KiB"}},
    {MIB, {"M", "MB", "Mi", "MiB"}},
    {GIB, {"G", "GB", "Gi", "GiB"}},
    {1024 * GIB, {"T", "TB", "Ti", "TiB"}},
    {0},
};

static const struct unit time_units[] = {
    {MILLISECOND, {"ms"}},
    {SECOND, {"s", "", "sec", "seconds"}},
    {60 * SECOND, {"m", "min", "minute", "minutes"}},
    {3600 * SECOND, {"h", "hour", "hours"}},
    {0},
};

static bool is_named(const struct unit *unit, const char *text, size_t length)
{
    for (size_t i = 0; i < COUNT_OF(unit->names) && unit->names[i]; i++)
        if (strlen(unit->names[i]) == length && !strncasecmp(unit->names[i], text, length))
            return true;
    return false;
}

static const struct unit *find_unit(const struct unit *units, const char *text)
{
    text += text_blanks(text);
    size_t length = 0;
    while (text[length] && !text_blanks(text + length))
        length++;
    if (text[length + text_blanks(text + length)])
        return NULL;
    while (units->scale && !is_named(units, text, length))
        units++;
    return units->scale ? units : NULL;
}

/* Not strtod, which takes signs, exponents and "inf", follows the locale, and rounds. */
static bool parse(const char *text, const struct unit *units, const char *what, uint64_t *value,
                  struct error *error)
{
    const char *whole = text + text_blanks(text);
    const char *point = whole + strspn(whole, DIGITS);
    const char *fraction = point + (*point == '.');
    const char *end = fraction + strspn(fraction, DIGITS);
    const struct unit *unit = find_unit(units, end);
    if (!unit || (point == whole && end == fraction) || (*point == '.' && unit->scale == 1))
        return fail(error, "\"%.64s\" is not %s", text, what);
    uint64_t total = 0, part = 0;
    for (const char *digit = end; digit-- > fraction;)
        part = (part + (uint64_t)(*digit - '0') * unit->scale) / 10;
    bool overflowed = false;
    for (const char *digit = whole; digit < point; digit++)
        overflowed |= __builtin_mul_overflow(total, 10, &total) ||
                      __builtin_add_overflow(total, *digit - '0', &total);
    if (overflowed || __builtin_mul_overflow(total, unit->scale, &total) ||
        __builtin_add_overflow(total, part, &total))
        return fail(error, "\"%.64s\" is too large", text);
    *value = total;
    return true;
}

bool size_parse(const char *text, uint64_t *bytes, struct error *error)
{
    return parse(text, size_units, "a size, such as 512M, 8G or 1.5GiB", bytes, error);
}

bool duration_parse(const char *text, uint64_t *nanoseconds, struct error *error)
{
    return parse(text, time_units, "a time, such as 500ms, 30s or 2m", nanoseconds, error);
}

bool count_parse(const char *text, const char *suffix, uint64_t *count, struct error *error)
{
    const struct unit units[] = {{1, {"", suffix}}, {0}};
    return parse(text, units, "a whole number", count, error);
}

static struct quantity_text format(uint64_t value, const struct unit *unit)
{
    while (unit[1].scale && unit[1].scale <= value)
        unit++;
    struct quantity_text shown;
    int length =
        snprintf(shown.text, sizeof shown.text, "%.2f", (double)value / (double)unit->scale);
    while (shown.text[length - 1] == '0')
        length--;
    length -= shown.text[length - 1] == '.';
    snprintf(shown.text + length, sizeof shown.text - length, "%s", unit->names[0]);
    return shown;
}

struct quantity_text size_format(uint64_t bytes)
{
    return format(bytes, size_units);
}

struct quantity_text duration_format(uint64_t nanoseconds)
{
    return format(nanoseconds, time_units);
}
