#include "host/tenants/store.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/buffer.h"
#include "host/tenants/database.h"

#define SELECT_TENANTS                                                                           \
    "SELECT id, name, secret, quarantine, tenants.gpus, tenants.pool, former.gpus, former.pool," \
    " former.tenant FROM tenants LEFT JOIN former_gpus AS former ON former.tenant = id"
#define ID_OF_TENANT "(SELECT id FROM tenants WHERE name = ?1)"

bool store_create(const struct state *state, struct error *error)
{
    struct transaction store;
    bool exists = database_begin(&store, state, TO_READ, error);
    if (!database_finish(&store) || exists)
        return !store.failed;
    database_begin(&store, state, TO_CREATE, error);
    return database_finish(&store);
}

static void read_addresses(struct transaction *store, struct tenant *tenant)
{
    sqlite3_stmt *rows =
        database_prepare(store,
                         "SELECT address FROM addresses JOIN tenants ON tenant = id"
                         " WHERE name = ?1 ORDER BY addresses.rowid",
                         tenant->key.tenant, NULL);
    while (tenant->address_count < MOST_TENANT_ADDRESSES && database_next_row(store, rows))
        if (!address_parse_stored(database_text(rows, 0),
                                  &tenant->addresses[tenant->address_count++], store->error))
            database_check(store, SQLITE_CORRUPT);
    sqlite3_finalize(rows);
}

static void read_limits(struct transaction *store, struct tenant *tenant)
{
    tenant->limits = limits_by_default(strcmp(tenant->key.tenant, DEFAULT_TENANT) != 0);
    sqlite3_stmt *rows =
        database_prepare(store, "SELECT name, value FROM limits WHERE tenant = " ID_OF_TENANT,
                         tenant->key.tenant, NULL);
    while (database_next_row(store, rows)) {
        const struct limit_kind *kind = limit_named(database_text(rows, 0));
        uint64_t value = sqlite3_column_int64(rows, 1);
        if (!kind || !limit_allows(kind, value)) {
            database_check(store, SQLITE_CORRUPT);
            break;
        }
        limit_set(&tenant->limits, kind, value);
        tenant->chosen |= limit_bit(kind);
    }
    sqlite3_finalize(rows);
}

static void read_gpus(struct transaction *store, sqlite3_stmt *row, int column,
                      struct gpu_choice *gpus)
{
    const char *seen = database_text(row, column), *pool = database_text(row, column + 1);
    struct error ignored;
    if ((*seen || *pool) && !gpu_choice_parse(*pool ? pool : seen, *pool, gpus, &ignored))
        database_check(store, SQLITE_CORRUPT);
}

static void read_identities(struct transaction *store, struct tenant *tenant)
{
    struct gpu_identities *identities = &tenant->identities;
    sqlite3_stmt *rows =
        database_prepare(store,
                         "SELECT uuid, is_mig, bus FROM gpu_identities WHERE tenant = " ID_OF_TENANT
                         " ORDER BY position",
                         tenant->key.tenant, NULL);
    while (identities->count < COUNT_OF(identities->at) && database_next_row(store, rows)) {
        struct gpu_identity *identity = &identities->at[identities->count++];
        uint64_t bus = sqlite3_column_int64(rows, 2);
        *identity = (struct gpu_identity){.is_mig = sqlite3_column_int(rows, 1) != 0,
                                          .domain = bus >> 16,
                                          .bus = bus >> 8,
                                          .device = bus};
        const void *uuid = sqlite3_column_blob(rows, 0);
        if (sqlite3_column_bytes(rows, 0) == sizeof identity->uuid)
            memcpy(identity->uuid, uuid, sizeof identity->uuid);
        else
            database_check(store, SQLITE_CORRUPT);
    }
    sqlite3_finalize(rows);
}

static void read_tenant(struct transaction *store, sqlite3_stmt *row, struct tenant *tenant)
{
    *tenant = (struct tenant){.id = sqlite3_column_int64(row, 0)};
    const void *secret = sqlite3_column_blob(row, 2);
    if (!tenant_name_check(database_text(row, 1), store->error) ||
        sqlite3_column_bytes(row, 2) != KEY_SECRET_SIZE) {
        database_check(store, SQLITE_CORRUPT);
        return;
    }
    snprintf(tenant->key.tenant, sizeof tenant->key.tenant, "%s", database_text(row, 1));
    memcpy(tenant->key.secret, secret, KEY_SECRET_SIZE);
    snprintf(tenant->quarantine, sizeof tenant->quarantine, "%s", database_text(row, 3));
    read_gpus(store, row, 4, &tenant->gpus);
    read_gpus(store, row, 6, &tenant->former_gpus);
    tenant->has_former_gpus = sqlite3_column_type(row, 8) != SQLITE_NULL;
    read_identities(store, tenant);
    read_limits(store, tenant);
    read_addresses(store, tenant);
}

bool store_list(const struct state *state, struct tenant_list *list, struct error *error)
{
    struct transaction store;
    struct buffer found = {0};
    *list = (struct tenant_list){0};
    if (database_begin(&store, state, TO_READ, error)) {
        sqlite3_stmt *origin = database_prepare(&store, "SELECT mark FROM origin", NULL, NULL);
        if (database_next_row(&store, origin))
            snprintf(list->origin, sizeof list->origin, "%s", database_text(origin, 0));
        sqlite3_finalize(origin);
        sqlite3_stmt *rows = database_prepare(&store, SELECT_TENANTS " ORDER BY name", NULL, NULL);
        while (database_next_row(&store, rows)) {
            struct tenant tenant;
            read_tenant(&store, rows, &tenant);
            if (!buffer_append(&found, &tenant, sizeof tenant))
                database_check(&store, SQLITE_NOMEM);
        }
        sqlite3_finalize(rows);
    }
    if (!database_finish(&store))
        buffer_free(&found);
    list->tenants = (struct tenant *)found.data;
    list->count = found.size / sizeof(struct tenant);
    return !store.failed;
}

static int compare_with_name(const void *name, const void *tenant)
{
    return strcmp(name, ((const struct tenant *)tenant)->key.tenant);
}

const struct tenant *tenant_find(const struct tenant_list *list, const char *name)
{
    return list->count
               ? bsearch(name, list->tenants, list->count, sizeof *list->tenants, compare_with_name)
               : NULL;
}

/* Whether a tenant has this name, in whatever case. Gives its spelling, the exact one first. */
static bool find_spelling(struct transaction *store, const char *name,
                          char spelling[TENANT_NAME_SIZE])
{
    sqlite3_stmt *row = database_prepare(
        store, "SELECT name FROM tenants WHERE name = ?1 COLLATE NOCASE ORDER BY name != ?1", name,
        NULL);
    bool found = database_next_row(store, row);
    snprintf(spelling, TENANT_NAME_SIZE, "%s", found ? database_text(row, 0) : "");
    sqlite3_finalize(row);
    return found;
}

/* Opens the database for work on a tenant that must exist. */
static void begin_with(struct transaction *store, const struct state *state, enum purpose purpose,
                       const char *name, struct error *error)
{
    char spelling[TENANT_NAME_SIZE];
    bool found =
        database_begin(store, state, purpose, error) && find_spelling(store, name, spelling);
    if ((found && !strcmp(spelling, name)) || store->failed)
        return;
    store->failed = true;
    if (found)
        fail(error, "there is no tenant \"%.64s\". To name \"%s\", write it in that case.", name,
             spelling);
    else
        fail(error,
             "there is no tenant \"%.64s\" in %.250s%s. Create it with \"vgpu tenant add\", or "
             "name vgpud's folder with --state.",
             name, state->path, access(state->path, F_OK) < 0 ? ", which does not exist" : "");
}

bool tenant_read(const char *folder, const char *name, struct tenant *tenant, struct error *error)
{
    struct state state;
    if (!state_locate(folder, &state, error))
        return false;
    struct transaction store;
    begin_with(&store, &state, TO_READ, name, error);
    sqlite3_stmt *row = database_prepare(&store, SELECT_TENANTS " WHERE name = ?1", name, NULL);
    if (database_next_row(&store, row))
        read_tenant(&store, row, tenant);
    sqlite3_finalize(row);
    return database_finish(&store);
}

/* Keys tell the tenants of a TLS address apart. Every other address is itself the identity. */
static void require_unclaimed(struct transaction *store, const char *name,
                              const struct address *address)
{
    if (address->kind == ADDRESS_TLS)
        return;
    sqlite3_stmt *owner =
        database_prepare(store,
                         "SELECT name, address FROM addresses JOIN tenants ON tenant = id"
                         " WHERE name != ?1",
                         name, NULL);
    while (database_next_row(store, owner)) {
        struct address held;
        if (!address_parse_stored(database_text(owner, 1), &held, store->error) ||
            !address_same(&held, address))
            continue;
        store->failed = true;
        fail(store->error, "%.300s belongs to the tenant \"%.64s\". Choose another address.",
             address->text, database_text(owner, 0));
    }
    sqlite3_finalize(owner);
}

static void write_addresses(struct transaction *store, const struct tenant *tenant)
{
    const char *name = tenant->key.tenant;
    database_query(store, "DELETE FROM addresses WHERE tenant = " ID_OF_TENANT, name, NULL);
    for (size_t i = 0; i < tenant->address_count; i++) {
        require_unclaimed(store, name, &tenant->addresses[i]);
        database_query(store,
                       "INSERT OR IGNORE INTO addresses SELECT id, ?2 FROM tenants WHERE name = ?1",
                       name, tenant->addresses[i].text);
    }
}

static void write_limit(struct transaction *store, const struct tenant *tenant,
                        const struct limit_kind *kind)
{
    const char *name = tenant->key.tenant;
    database_query(store, "DELETE FROM limits WHERE tenant = " ID_OF_TENANT " AND name = ?2", name,
                   kind->name);
    if (!(tenant->chosen & limit_bit(kind)))
        return;
    sqlite3_stmt *insert = database_prepare(
        store, "INSERT INTO limits VALUES (" ID_OF_TENANT ", ?2, ?3)", name, kind->name);
    if (insert)
        database_check(store,
                       sqlite3_bind_int64(insert, 3, (int64_t)limit_get(&tenant->limits, kind)));
    database_next_row(store, insert);
    sqlite3_finalize(insert);
}

static void write_gpus(struct transaction *store, const char *name, const struct gpu_choice *gpus)
{
    database_query(store, "UPDATE tenants SET gpus = nullif(?2, '') WHERE name = ?1", name,
                   gpus->is_pool ? "" : gpus->list);
    database_query(store, "UPDATE tenants SET pool = nullif(?2, '') WHERE name = ?1", name,
                   gpus->is_pool ? gpus->list : "");
}

static void write_change(struct transaction *store, const struct tenant_change *change)
{
    const struct tenant *tenant = &change->to;
    if (change->addresses)
        write_addresses(store, tenant);
    for (const struct limit_kind *kind = limit_kinds; kind->name; kind++)
        if (change->limits & limit_bit(kind))
            write_limit(store, tenant, kind);
    if (change->gpus)
        write_gpus(store, tenant->key.tenant, &tenant->gpus);
    if (change->new_key)
        database_put_secret(store, "UPDATE tenants SET secret = ?2 WHERE name = ?1",
                            tenant->key.tenant);
    if (change->quarantine)
        database_query(store, "UPDATE tenants SET quarantine = nullif(?2, '') WHERE name = ?1",
                       tenant->key.tenant, tenant->quarantine);
}

bool store_add(const struct state *state, const struct tenant_change *change, struct error *error)
{
    const char *name = change->to.key.tenant;
    struct transaction store;
    database_begin(&store, state, TO_CREATE, error);
    char spelling[TENANT_NAME_SIZE];
    if (find_spelling(&store, name, spelling)) {
        store.failed = true;
        fail(error, "the tenant \"%s\" exists already%s. Change it with \"vgpu tenant set %s\".",
             spelling, strcmp(spelling, name) ? ", and names may not differ only in case" : "",
             spelling);
    }
    /* A removal that was cut short may have left one. */
    store.failed = store.failed || !state_remove_tenant_folder(state, name, error);
    database_put_secret(&store, "INSERT INTO tenants (name, secret) VALUES (?1, ?2)", name);
    write_change(&store, change);
    return database_finish(&store);
}

bool store_change(const struct state *state, const struct tenant_change *change,
                  struct error *error)
{
    struct transaction store;
    begin_with(&store, state, TO_CHANGE, change->to.key.tenant, error);
    write_change(&store, change);
    return database_finish(&store);
}

bool store_remove(const struct state *state, const char *name, struct error *error)
{
    if (!strcmp(name, DEFAULT_TENANT))
        return fail(error, "the tenant \"" DEFAULT_TENANT "\" cannot be removed, since vgpud's own "
                           "--listen serves it. To close it to guests, remove those addresses.");
    struct transaction store;
    begin_with(&store, state, TO_CHANGE, name, error);
    database_query(&store, "DELETE FROM tenants WHERE name = ?1", name, NULL);
    return database_finish(&store);
}

static void write_identities(struct transaction *store, const struct new_identities *tenant)
{
    sqlite3_stmt *insert = database_prepare(
        store,
        "INSERT OR IGNORE INTO gpu_identities SELECT id, ?2, ?3, ?4, ?5 FROM tenants WHERE id = ?1",
        NULL, NULL);
    for (size_t i = 0; insert && i < tenant->count; i++) {
        const struct gpu_identity *identity = &tenant->at[i];
        sqlite3_bind_int64(insert, 1, tenant->tenant);
        sqlite3_bind_int64(insert, 2, (int64_t)i);
        sqlite3_bind_blob(insert, 3, identity->uuid, sizeof identity->uuid, SQLITE_STATIC);
        sqlite3_bind_int(insert, 4, identity->is_mig);
        sqlite3_bind_int64(insert, 5,
                           (int64_t)identity->domain << 16 | identity->bus << 8 | identity->device);
        database_next_row(store, insert);
        sqlite3_reset(insert);
    }
    sqlite3_finalize(insert);
}

bool store_identities(const struct state *state, const struct new_identities *tenants, size_t count,
                      struct error *error)
{
    struct transaction store;
    bool exists = database_begin(&store, state, TO_CHANGE, error);
    for (size_t i = 0; exists && i < count; i++)
        write_identities(&store, &tenants[i]);
    return database_finish(&store) &&
           (exists || fail(error, "%.300s is gone. Restore it from a backup.", store.path));
}
