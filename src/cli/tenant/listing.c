#include "cli/tenant/listing.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define JSON_FORMAT 1

static json_t *limit_as_json(const struct limit_kind *kind, uint64_t value)
{
    if (!value)
        return json_null();
    return kind->unit == LIMIT_TIME ? json_real((double)value / SECOND)
                                    : json_integer((json_int_t)value);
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

/* NULL if some text is not UTF-8. */
static json_t *tenant_as_json(const struct tenant *tenant)
{
    bool whole = true;
    json_t *addresses = json_array();
    for (size_t i = 0; i < tenant->address_count; i++)
        whole &= !json_array_append_new(addresses, json_string(tenant->addresses[i].text));
    json_t *object = json_pack("{ss so}", "name", tenant->key.tenant, "listen", addresses);
    for (const struct limit_kind *kind = limit_kinds; kind->name; kind++)
        whole &= !json_object_set_new(object, kind->json_name,
                                      limit_as_json(kind, limit_get(&tenant->limits, kind)));
    whole &= !json_object_update_new(
        object, json_pack("{so so ss?}", "gpus", gpus_as_json(&tenant->gpus, false), "pool",
                          gpus_as_json(&tenant->gpus, true), "quarantine",
                          *tenant->quarantine ? tenant->quarantine : NULL));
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
    whole = whole && json_dumpf(root, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(14)) == 0 &&
            putchar('\n') != EOF;
    json_decref(root);
    return whole || fail(error, "cannot write JSON. Check that every address is UTF-8 text.");
}

static void print_table(const struct tenant_list *list)
{
    int width = (int)strlen("NAME");
    for (size_t i = 0; i < list->count; i++)
        width = (int)max_u64(width, strlen(list->tenants[i].key.tenant));
    printf("%-*s  LISTEN\n", width, "NAME");
    for (size_t i = 0; i < list->count; i++) {
        const struct tenant *tenant = &list->tenants[i];
        const char *name = tenant->key.tenant;
        bool is_default = !strcmp(name, DEFAULT_TENANT);
        if (is_default || !tenant->address_count)
            printf("%-*s  %s\n", width, name, is_default ? "(vgpud's own --listen)" : "(nowhere)");
        for (size_t j = 0; j < tenant->address_count; j++)
            printf("%-*s  %s\n", width, j || is_default ? "" : name, tenant->addresses[j].text);
    }
}

bool listing_print(const struct request *request, struct error *error)
{
    struct tenant_list list;
    if (!store_list(&request->state, &list, error))
        return false;
    if (request->folder_is_new)
        log_line("vgpu", "%s does not exist. Check --state.", request->state.path);
    struct tenant only = {.key.tenant = DEFAULT_TENANT, .limits = NO_LIMITS};
    const struct tenant_list *shown = list.count ? &list : &(struct tenant_list){&only, 1};
    bool printed = true;
    if (request->json)
        printed = print_json(shown, error);
    else
        print_table(shown);
    free(list.tenants);
    return printed;
}
