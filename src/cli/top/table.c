#include "cli/top/table.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/util.h"

#define BOLD "\033[1m"
#define INVERSE "\033[7m"
#define RED "\033[31m"
#define PLAIN "\033[m"

enum {
    CELL_SIZE = 72,
    LINE_SIZE = 512,
    HEADING_LINES = 3,
};

struct row {
    json_t *tenant;
    double seconds; /* that its recent figures cover */
};

struct column {
    const char *title;
    void (*format)(const struct column *column, struct row row, char cell[CELL_SIZE]);
    const char *member;
    int width;
    unsigned spare;    /* the highest is the first to go, and 0 never does */
    const char *group; /* stands over this column and the next two */
};

static json_t *recent(json_t *tenant, const char *member)
{
    return json_object_get(json_object_get(tenant, "recent"), member);
}

static double device_seconds(json_t *tenant)
{
    return json_number_value(recent(tenant, "device_seconds"));
}

/* In three digits at most. The units end with NULL. */
static void scale(double value, double step, const char *const *units, char cell[CELL_SIZE])
{
    for (; value >= 999.5 && units[1]; units++)
        value /= step;
    snprintf(cell, CELL_SIZE, "%.*f%s", **units && value < 9.95, value, *units);
}

static void format_size(json_t *bytes, char cell[CELL_SIZE])
{
    if (json_is_number(bytes))
        scale(json_number_value(bytes), KIB, (const char *[]){"", "K", "M", "G", "T", NULL}, cell);
    else
        snprintf(cell, CELL_SIZE, "-");
}

static void format_count(double count, char cell[CELL_SIZE])
{
    scale(count, 1000, (const char *[]){"", "k", "M", "G", NULL}, cell);
}

static void number(const struct column *column, struct row row, char cell[CELL_SIZE])
{
    format_count(json_number_value(json_object_get(row.tenant, column->member)), cell);
}

static void size(const struct column *column, struct row row, char cell[CELL_SIZE])
{
    format_size(json_object_get(row.tenant, column->member), cell);
}

/* On its fullest GPU, since the quota holds on each. */
static void memory(const struct column *column, struct row row, char cell[CELL_SIZE])
{
    json_t *gpus = json_object_get(row.tenant, column->member), *most = NULL;
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        json_t *bytes = json_object_get(json_array_get(gpus, i), "memory_bytes");
        if (json_number_value(bytes) >= json_number_value(most))
            most = bytes;
    }
    format_size(most, cell);
}

static void share(const struct column *column, struct row row, char cell[CELL_SIZE])
{
    (void)column;
    snprintf(cell, CELL_SIZE, "%.0f%%", 100 * device_seconds(row.tenant) / row.seconds);
}

static void rate(const struct column *column, struct row row, char cell[CELL_SIZE])
{
    format_count(json_number_value(recent(row.tenant, column->member)) / row.seconds, cell);
}

static void percentile(const struct column *column, struct row row, char cell[CELL_SIZE])
{
    json_t *seconds = json_object_get(recent(row.tenant, column->member), column->title);
    if (json_is_number(seconds))
        scale(1e6 * json_number_value(seconds), 1000, (const char *[]){"us", "ms", "s", NULL},
              cell);
    else
        snprintf(cell, CELL_SIZE, "-");
}

static void total(const struct column *column, struct row row, char cell[CELL_SIZE])
{
    json_t *kinds = json_object_get(row.tenant, column->member);
    double sum = 0;
    for (void *at = json_object_iter(kinds); at; at = json_object_iter_next(kinds, at))
        sum += json_number_value(json_object_iter_value(at));
    format_count(sum, cell);
}

static const struct column columns[] = {
    {"PROCS", number, "processes", 6, 2, NULL},
    {"MEMORY", memory, "gpus", 7, 0, NULL},
    {"QUOTA", size, "memory_quota_bytes", 6, 0, NULL},
    {"WEIGHT", number, "weight", 7, 4, NULL},
    {"GPU", share, NULL, 5, 0, NULL},
    {"CALLS/S", rate, "calls", 8, 1, NULL},
    {"TRIPS/S", rate, "round_trips", 8, 5, NULL},
    {"p50", percentile, "queue_wait_seconds", 7, 0, "QUEUE WAIT"},
    {"p95", percentile, "queue_wait_seconds", 6, 0, NULL},
    {"p99", percentile, "queue_wait_seconds", 6, 0, NULL},
    {"p50", percentile, "call_latency_seconds", 7, 0, "CALL LATENCY"},
    {"p95", percentile, "call_latency_seconds", 6, 0, NULL},
    {"p99", percentile, "call_latency_seconds", 6, 0, NULL},
    {"FAULTS", total, "faults", 7, 3, NULL},
};

struct layout {
    FILE *out;
    const struct screen_size *screen; /* NULL for plain text */
    int name_width;
    unsigned most_spare; /* of the columns that are shown */
};

static const char *text_of(json_t *object, const char *member)
{
    const char *text = json_string_value(json_object_get(object, member));
    return text ? text : "";
}

static int width_of(const struct layout *layout)
{
    int width = layout->name_width;
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        width += columns[i].spare <= layout->most_spare ? columns[i].width : 0;
    return width;
}

static struct layout lay_out(FILE *out, json_t *tenants, const struct screen_size *screen)
{
    struct layout layout = {out, screen, (int)strlen("TENANT"), COUNT_OF(columns)};
    for (size_t i = 0; i < json_array_size(tenants); i++)
        layout.name_width = (int)max_u64(
            layout.name_width, strnlen(text_of(json_array_get(tenants, i), "name"), CELL_SIZE));
    while (screen && layout.most_spare && width_of(&layout) > (int)screen->columns)
        layout.most_spare--;
    return layout;
}

/* Cuts it to the screen. A reason for quarantine is free text, which must not drive the terminal.
 */
static void print_line(const struct layout *layout, const char *style, const char *text)
{
    fputs(layout->screen ? style : "", layout->out);
    unsigned room = layout->screen ? layout->screen->columns : UINT_MAX;
    char safe[LINE_SIZE];
    snprintf(safe, sizeof safe, "%s", text);
    for (const char *at = text_make_safe(safe); *at && ((*at & 0xc0) == 0x80 || room--); at++)
        fputc(*at, layout->out);
    fputs(layout->screen && *style ? PLAIN "\n" : "\n", layout->out);
}

static void append(char line[LINE_SIZE], int width, const char *text)
{
    size_t length = strlen(line);
    snprintf(line + length, LINE_SIZE - length, " %*s", width - 1, text);
}

static void print_heading(const struct layout *layout, json_t *report)
{
    char groups[LINE_SIZE] = "", titles[LINE_SIZE];
    snprintf(titles, sizeof titles, "%.300s, over the last %.1f s%s", text_of(report, "device"),
             json_number_value(json_object_get(report, "interval_seconds")),
             layout->screen ? " (q quits)" : "");
    print_line(layout, BOLD, titles);
    snprintf(titles, sizeof titles, "%-*s", layout->name_width, "TENANT");
    for (const struct column *column = columns; column < columns + COUNT_OF(columns); column++) {
        if (column->group)
            append(groups,
                   (int)(strlen(titles) - strlen(groups)) + column[0].width + column[1].width +
                       column[2].width,
                   column->group);
        if (column->spare <= layout->most_spare)
            append(titles, column->width, column->title);
    }
    print_line(layout, "", groups);
    print_line(layout, INVERSE, titles);
}

static void print_row(const struct layout *layout, struct row row)
{
    char line[LINE_SIZE], cell[CELL_SIZE];
    snprintf(line, sizeof line, "%-*.*s", layout->name_width, CELL_SIZE,
             text_of(row.tenant, "name"));
    for (const struct column *column = columns; column < columns + COUNT_OF(columns); column++)
        if (column->spare <= layout->most_spare) {
            column->format(column, row, cell);
            append(line, column->width, cell);
        }
    const char *reason = text_of(row.tenant, "quarantine");
    print_line(layout, *reason ? RED : "", line);
    if (*reason) {
        snprintf(line, sizeof line, "  quarantined %.400s", reason);
        print_line(layout, RED, line);
    }
}

static int busiest_first(const void *first, const void *second)
{
    json_t *a = *(json_t *const *)first, *b = *(json_t *const *)second;
    double lead = device_seconds(b) - device_seconds(a);
    return lead != 0 ? (lead > 0) - (lead < 0) : strcmp(text_of(a, "name"), text_of(b, "name"));
}

static void print_rows(const struct layout *layout, json_t **tenants, size_t count, double seconds)
{
    long room = layout->screen ? (long)layout->screen->rows - HEADING_LINES : LONG_MAX;
    for (size_t i = 0; i < count; i++) {
        room -= *text_of(tenants[i], "quarantine") ? 2 : 1;
        if (room < (i + 1 < count)) {
            char line[LINE_SIZE];
            snprintf(line, sizeof line, "and %zu more; \"vgpu top | less\" shows all", count - i);
            print_line(layout, "", line);
            return;
        }
        print_row(layout, (struct row){tenants[i], seconds});
    }
}

void table_print(FILE *out, json_t *report, const struct screen_size *screen)
{
    json_t *tenants = json_object_get(report, "tenants");
    struct layout layout = lay_out(out, tenants, screen);
    size_t count = json_array_size(tenants);
    json_t **order = calloc(count + 1, sizeof *order);
    if (!order) {
        print_line(&layout, RED, "out of memory");
        return;
    }
    for (size_t i = 0; i < count; i++)
        order[i] = json_array_get(tenants, i);
    qsort(order, count, sizeof *order, busiest_first);
    print_heading(&layout, report);
    print_rows(&layout, order, count,
               json_number_value(json_object_get(report, "interval_seconds")));
    free(order);
}
