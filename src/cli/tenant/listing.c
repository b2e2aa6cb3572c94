#include "cli/tenant/listing.h"

#include <errno.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define JSON_FORMAT 1

/* What the folder's vgpud has said; see host/daemon/admin/live_usage.h. NULL if none runs. */
static json_t *live;

static json_t *use_of(const struct tenant *tenant)
{
    return json_object_get(json_object_get(live, "tenants"), tenant->key.tenant);
}

/* One that lifts by itself, which is not stored. NULL if it has none. */
static json_t *passing_quarantine(const struct tenant *tenant)
{
    return json_object_get(json_object_get(live, "quarantines"), tenant->key.tenant);
}

static const char *quarantine_of(const struct tenant *tenant)
{
    const char *passing = json_string_value(json_object_get(passing_quarantine(tenant), "reason"));
    return *tenant->quarantine || !passing ? tenant->quarantine : passing;
}

static bool is_default(const struct tenant *tenant)
{
    return !strcmp(tenant->key.tenant, DEFAULT_TENANT);
}

/* vgpud's own, then the stored ones. The index goes from 0 until the result is NULL. */
static const char *address_at(const struct tenant *tenant, size_t index)
{
    json_t *own = is_default(tenant) ? json_object_get(live, "listen") : NULL;
    if (index < json_array_size(own))
        return json_string_value(json_array_get(own, index));
    index -= json_array_size(own);
    return index < tenant->address_count ? tenant->addresses[index].text : NULL;
}

static json_t *limit_as_json(const struct limit_kind *kind, uint64_t value)
{
    if (!value)
        return json_null();
    return kind->unit == LIMIT_TIME ? json_real((double)value / SECOND)
                                    : json_integer((json_int_t)value);
}

static json_t *stored_limits(const struct tenant *tenant)
{
    json_t *names = json_array();
    for (const struct limit_kind *kind = limit_kinds; kind->name; kind++)
        if (tenant->chosen & limit_bit(kind))
            json_array_append_new(names, json_string(kind->json_name));
    return names;
}

static json_t *gpus_as_json(const struct gpu_choice *choice, bool pool)
{
    if (!*choice->list || choice->is_pool != pool)
        return json_null();
    json_t *entries = json_array();
    for (const char *entry = choice->list; *entry;) {
        size_t length = strcspn(entry, ",");
        json_array_append_new(entries, json_stringn(entry, length));
        entry += length + (entry[length] == ',');
    }
    return entries;
}

/* A path need not be UTF-8, and must not spoil the other tenants' entries. */
static json_t *text_as_json(const char *text)
{
    return *text ? json_string(path_as_utf8(text).text) : json_null();
}

/* NULL for want of memory. */
static json_t *tenant_as_json(const struct tenant *tenant)
{
    bool whole = true;
    json_t *addresses = json_array();
    for (size_t i = 0; address_at(tenant, i); i++)
        whole &= !json_array_append_new(addresses, text_as_json(address_at(tenant, i)));
    json_t *object = json_pack("{ss so}", "name", tenant->key.tenant, "listen", addresses);
    for (const struct limit_kind *kind = limit_kinds; kind->name; kind++)
        whole &= !json_object_set_new(object, kind->json_name,
                                      limit_as_json(kind, limit_get(&tenant->limits, kind)));
    whole &= !json_object_update_new(
        object, json_pack("{so so so sO?}", "gpus", gpus_as_json(&tenant->gpus, false), "pool",
                          gpus_as_json(&tenant->gpus, true), "quarantine",
                          text_as_json(quarantine_of(tenant)), "use", use_of(tenant)));
    whole &= !json_object_update_new(object,
                                     json_pack("{sO? so}", "quarantine_ends",
                                               json_object_get(passing_quarantine(tenant), "ends"),
                                               "stored", stored_limits(tenant)));
    if (whole)
        return object;
    json_decref(object);
    return NULL;
}

static bool print_json(const struct tenant_list *list, struct error *error)
{
    json_t *tenants = json_array();
    bool whole = true;
    for (size_t i = 0; i < list->count; i++)
        whole &= !json_array_append_new(tenants, tenant_as_json(&list->tenants[i]));
    json_t *root = json_pack("{si so}", "format", JSON_FORMAT, "tenants", tenants);
    whole = whole &&
            json_dumpf(root, stdout,
                       JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(14)) == 0 &&
            putchar('\n') != EOF;
    json_decref(root);
    return whole || fail(error, "cannot write the output: %s", strerror(errno));
}

enum column {
    NAME,
    PROCESSES,
    MEMORY,
    WEIGHT,
    GPUS,
    COLUMNS /* before the last one, which has the addresses */
};

struct row {
    char cells[COLUMNS][sizeof(struct gpu_choice) + 256];
};

static void put_use(char *cell, size_t room, const char *used, const char *limit_name,
                    const struct tenant *tenant)
{
    const struct limit_kind *kind = limit_named(limit_name);
    uint64_t limit = limit_get(&tenant->limits, kind);
    snprintf(cell, room, "%s%s%s", use_of(tenant) ? used : "-", limit ? "/" : "",
             limit ? limit_format(kind, limit).text : "");
}

static void put_gpus(char *cell, size_t room, const struct tenant *tenant)
{
    const struct gpu_choice *choice = &tenant->gpus;
    json_t *placed = json_object_get(use_of(tenant), "gpus");
    if (!choice->is_pool)
        snprintf(cell, room, "%s", *choice->list ? choice->list : ALL_GPUS);
    else if (json_array_size(placed) == 1)
        snprintf(cell, room, "%d of %s", (int)json_integer_value(json_array_get(placed, 0)),
                 choice->list);
    else
        snprintf(cell, room, "one of %s", choice->list);
}

/* The quota holds for each GPU, so it is the fullest that matters. */
static uint64_t most_memory(const json_t *use)
{
    json_t *sizes = json_object_get(use, "gpu_memory");
    uint64_t most = 0;
    for (size_t i = 0; i < json_array_size(sizes); i++)
        most = max_u64(most, json_integer_value(json_array_get(sizes, i)));
    return most;
}

static void fill_row(const struct tenant *tenant, struct row *row)
{
    size_t room = sizeof row->cells[0];
    const json_t *use = use_of(tenant);
    char processes[16];
    snprintf(processes, sizeof processes, "%d",
             (int)json_integer_value(json_object_get(use, "processes")));
    snprintf(row->cells[NAME], room, "%s", tenant->key.tenant);
    put_use(row->cells[PROCESSES], room, processes, "processes", tenant);
    put_use(row->cells[MEMORY], room, size_format(most_memory(use)).text, "memory", tenant);
    snprintf(row->cells[WEIGHT], room, "%d", (int)tenant->limits.weight);
    put_gpus(row->cells[GPUS], room, tenant);
}

static void print_safely(const char *text)
{
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", text);
    puts(text_make_safe(copy));
}

static void print_row(const struct row *row, const int widths[COLUMNS], const char *last)
{
    for (int column = 0; column < COLUMNS; column++)
        printf("%-*s  ", widths[column], row->cells[column]);
    print_safely(last);
}

/* These two count more once they are set than they do by default. */
static const char *scope_of(const struct limit_kind *kind)
{
    return kind == limit_named("kernel-time") ? " (even when alone)"
           : kind == limit_named("faults")    ? " (of any kind)"
                                              : "";
}

/* Those that have been set, and have no column. */
static void print_other_limits(const struct tenant *tenant, int indent)
{
    unsigned others =
        tenant->chosen & ~(limit_bit(limit_named("processes")) | limit_bit(limit_named("memory")) |
                           limit_bit(limit_named("weight")));
    if (others)
        printf("%*s", indent, "");
    for (const struct limit_kind *kind = limit_kinds; others; kind++) {
        if (!(others & limit_bit(kind)))
            continue;
        others &= ~limit_bit(kind);
        uint64_t value = limit_get(&tenant->limits, kind);
        printf("%s %s%s%s", kind->name, limit_format(kind, value).text, value ? scope_of(kind) : "",
               others ? ", " : "\n");
    }
}

static void print_tenant(const struct tenant *tenant, const int widths[COLUMNS])
{
    static const struct row blank;
    struct row row;
    fill_row(tenant, &row);
    size_t next = 0;
    if (is_default(tenant) && !live)
        print_row(&row, widths, "(vgpud's own --listen)");
    else
        print_row(&row, widths, address_at(tenant, 0) ? address_at(tenant, next++) : "(nowhere)");
    while (address_at(tenant, next))
        print_row(&blank, widths, address_at(tenant, next++));
    print_other_limits(tenant, widths[NAME] + 2);
    if (*quarantine_of(tenant)) {
        printf("%*squarantined ", widths[NAME] + 2, "");
        print_safely(quarantine_of(tenant));
    }
}

static void print_table(const struct tenant_list *list)
{
    static const struct row heading = {{"NAME", "PROCESSES", "MEMORY", "WEIGHT", "GPUS"}};
    int widths[COLUMNS];
    for (int column = 0; column < COLUMNS; column++)
        widths[column] = (int)strlen(heading.cells[column]);
    for (size_t i = 0; i < list->count; i++) {
        struct row row;
        fill_row(&list->tenants[i], &row);
        for (int column = 0; column < COLUMNS; column++)
            widths[column] = (int)max_u64(widths[column], strlen(row.cells[column]));
    }
    print_row(&heading, widths, "LISTEN");
    for (size_t i = 0; i < list->count; i++)
        print_tenant(&list->tenants[i], widths);
}

/* The stored part is worth showing even if this fails. */
static json_t *ask_for_use(const struct state *state)
{
    char *answer;
    struct error error;
    bool asked = state_ask(state, ADMIN_USAGE, &answer, &error);
    json_t *use = answer ? json_loads(answer, 0, NULL) : NULL;
    if (!asked || (answer && !use))
        log_line("vgpu", "the running vgpud has not said what is in use: %s",
                 asked ? answer : error.text);
    free(answer);
    return use;
}

bool listing_print(const struct request *request, struct error *error)
{
    struct tenant_list list;
    if (!store_list(&request->state, &list, error))
        return false;
    if (request->folder_is_new)
        log_line("vgpu", "%s does not exist. Check --state.", request->state.path);
    struct tenant only = {.key.tenant = DEFAULT_TENANT, .limits = NO_LIMITS};
    const struct tenant_list *shown =
        list.count ? &list : &(struct tenant_list){.tenants = &only, .count = 1};
    live = ask_for_use(&request->state);
    bool printed = true;
    if (request->json)
        printed = print_json(shown, error);
    else
        print_table(shown);
    json_decref(live);
    free(list.tenants);
    return printed;
}
