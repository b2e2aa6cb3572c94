#include "host/tenants/limits.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define AT(field) offsetof(struct limits, field)
#define MOST_BYTES (GIB * 1024 * 1024)

const struct limit_kind limit_kinds[LIMIT_KINDS + 1] = {
    {"memory", "memory", AT(memory), LIMIT_BYTES, MIB, MOST_BYTES, 0},
    {"host-memory", "host_memory", AT(host_memory), LIMIT_BYTES, MIB, MOST_BYTES, 0},
    {"weight", "weight", AT(weight), LIMIT_COUNT, 1, 10000, 1},
    {"ceiling", "ceiling", AT(ceiling), LIMIT_PERCENT, 1, 100, 0},
    {"call-rate", "call_rate", AT(calls_per_second), LIMIT_COUNT, 1, 100000000, 0},
    {"processes", "processes", AT(processes), LIMIT_COUNT, 1, 1024, 0},
    {"kernel-time", "kernel_time", AT(kernel_time), LIMIT_TIME, MILLISECOND, SECOND * 3600 * 24, 0},
    {"faults", "faults", AT(faults), LIMIT_COUNT, 1, MOST_FAULTS, 0},
    {"silence", "silence", AT(silence), LIMIT_TIME, SECOND, SECOND * 3600 * 24, 0},
};

const struct limit_kind *limit_named(const char *name)
{
    for (const struct limit_kind *kind = limit_kinds; kind->name; kind++)
        if (!strcmp(kind->name, name))
            return kind;
    return NULL;
}

unsigned limit_bit(const struct limit_kind *kind)
{
    return 1U << (kind - limit_kinds);
}

uint64_t limit_get(const struct limits *limits, const struct limit_kind *kind)
{
    uint64_t value;
    memcpy(&value, (const char *)limits + kind->offset, sizeof value);
    return value;
}

void limit_set(struct limits *limits, const struct limit_kind *kind, uint64_t value)
{
    memcpy((char *)limits + kind->offset, &value, sizeof value);
}

bool limit_allows(const struct limit_kind *kind, uint64_t value)
{
    return value == kind->none || (value >= kind->least && value <= kind->most);
}

static bool parse_in_unit(enum limit_unit unit, const char *text, uint64_t *value,
                          struct error *error)
{
    if (unit == LIMIT_BYTES)
        return size_parse(text, value, error);
    if (unit == LIMIT_TIME)
        return duration_parse(text, value, error);
    return count_parse(text, unit == LIMIT_PERCENT ? "%" : "", value, error);
}

bool limit_parse(const struct limit_kind *kind, const char *text, uint64_t *value,
                 struct error *error)
{
    *value = kind->none;
    if (!strcasecmp(text, "none"))
        return true;
    struct error cause;
    if (parse_in_unit(kind->unit, text, value, &cause)) {
        if (*value >= kind->least && *value <= kind->most)
            return true;
        bool lacks_unit = kind->unit == LIMIT_BYTES && *value && !strpbrk(text, "KMGTkmgt");
        fail(&cause, "\"%.64s\" is too %s%s", text, *value < kind->least ? "small" : "large",
             lacks_unit ? ", since a number with no unit counts bytes" : "");
    }
    return fail(error, "--%s: %.200s. Give a value from %s to %s, or \"none\".", kind->name,
                cause.text, limit_format(kind, kind->least).text,
                limit_format(kind, kind->most).text);
}

struct quantity_text limit_format(const struct limit_kind *kind, uint64_t value)
{
    struct quantity_text shown = {"none"};
    if (value && kind->unit == LIMIT_BYTES)
        return size_format(value);
    if (value && kind->unit == LIMIT_TIME)
        return duration_format(value);
    if (value)
        snprintf(shown.text, sizeof shown.text, "%" PRIu64 "%s", value,
                 kind->unit == LIMIT_PERCENT ? "%" : "");
    return shown;
}

struct limits limits_by_default(bool added)
{
    if (!added)
        return NO_LIMITS;
    uint64_t installed = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    return (struct limits){.host_memory = align_up(installed / 4, MIB),
                           .weight = 1,
                           .kernel_time = 60 * SECOND,
                           .faults = 5,
                           .silence = USUAL_SILENCE_LIMIT};
}
