#include "host/tenants/store.h"

#include <errno.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"

#define FORMAT 1
#define BUSY_MILLISECONDS 5000
#define SELECT_TENANTS "SELECT id, name, secret, gpus, pool, quarantine FROM tenants"
#define ID_OF_TENANT "(SELECT id FROM tenants WHERE name = ?1)"

static const char schema[] =
    "CREATE TABLE tenants (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE,"
    "                      secret BLOB NOT NULL, gpus TEXT, pool TEXT, quarantine TEXT);"
    "CREATE TABLE limits (tenant INTEGER NOT NULL REFERENCES tenants ON DELETE CASCADE,"
    "                     name TEXT NOT NULL, value INTEGER NOT NULL, UNIQUE (tenant, name));"
    "CREATE TABLE addresses (tenant INTEGER NOT NULL REFERENCES tenants ON DELETE CASCADE,"
    "                        address TEXT NOT NULL, UNIQUE (tenant, address));"
    "PRAGMA user_version = 1;";

/* One transaction. After a failure every step does nothing, and the error holds the first cause. */
struct store {
    char path[PATH_MAX];
    sqlite3 *database;
    struct error *error;
    bool failed;
};

/* The errno behind a status, or 0. SQLite's own words do not tell a full disk from a read-only one.
 */
static int system_cause(const struct store *store, int status)
{
    if (status == SQLITE_FULL)
        return ENOSPC;
    if (status == SQLITE_READONLY)
        return access(store->path, W_OK) < 0 ? errno : EACCES;
    return status == SQLITE_CANTOPEN || status == SQLITE_IOERR
               ? sqlite3_system_errno(store->database)
               : 0;
}

static void check(struct store *store, int status)
{
    if (store->failed || status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE)
        return;
    store->failed = true;
    int cause = system_cause(store, status);
    fail(store->error, "cannot use %.300s: %s. %s", store->path,
         cause ? strerror(cause) : sqlite3_errstr(status),
         status == SQLITE_NOTADB || status == SQLITE_CORRUPT
             ? "Restore it from a backup, or move it away and add the tenants again."
         : status == SQLITE_BUSY ? "Close the program that holds it, and try again."
                                 : remedy_for(cause, "Run this as its owner, and check its disk."));
}

static void execute(struct store *store, const char *sql)
{
    if (!store->failed)
        check(store, sqlite3_exec(store->database, sql, NULL, NULL, NULL));
}

/* The two texts are the parameters ?1 and ?2, or NULL. They must outlive the statement. */
static sqlite3_stmt *prepare(struct store *store, const char *sql, const char *first,
                             const char *second)
{
    sqlite3_stmt *statement = NULL;
    if (!store->failed)
        check(store, sqlite3_prepare_v2(store->database, sql, -1, &statement, NULL));
    if (statement && first)
        check(store, sqlite3_bind_text(statement, 1, first, -1, SQLITE_STATIC));
    if (statement && second)
        check(store, sqlite3_bind_text(statement, 2, second, -1, SQLITE_STATIC));
    return statement;
}

static bool next_row(struct store *store, sqlite3_stmt *statement)
{
    int status = store->failed ? SQLITE_DONE : sqlite3_step(statement);
    check(store, status);
    return status == SQLITE_ROW;
}

static const char *text_at(sqlite3_stmt *row, int column)
{
    const unsigned char *text = sqlite3_column_text(row, column);
    return text ? (const char *)text : "";
}

/* Runs a statement, and returns the number in its first row, or 0 if it has none. */
static int64_t query(struct store *store, const char *sql, const char *first, const char *second)
{
    sqlite3_stmt *statement = prepare(store, sql, first, second);
    int64_t number = next_row(store, statement) ? sqlite3_column_int64(statement, 0) : 0;
    sqlite3_finalize(statement);
    return number;
}

static void insert_tenant(struct store *store, const char *name)
{
    struct key key;
    store->failed = store->failed || !key_generate(name, &key, store->error);
    sqlite3_stmt *insert =
        prepare(store, "INSERT INTO tenants (name, secret) VALUES (?1, ?2)", name, NULL);
    if (insert)
        check(store, sqlite3_bind_blob(insert, 2, key.secret, sizeof key.secret, SQLITE_STATIC));
    next_row(store, insert);
    sqlite3_finalize(insert);
}

enum purpose {
    TO_READ,
    TO_CHANGE,
    TO_CREATE,
};

/* Returns whether the database has its tables. */
static bool begin(struct store *store, const struct state *state, enum purpose purpose,
                  struct error *error)
{
    *store = (struct store){.error = error};
    snprintf(store->path, sizeof store->path, "%s/" STORE_FILE, state->path);
    if (purpose == TO_CREATE && (store->failed = !state_create(state, error)))
        return false;
    /* It holds keys, and SQLite would let everyone read it. Its journal gets the same mode. */
    bool made = purpose == TO_CREATE && mknod(store->path, S_IFREG | 0600, 0) == 0;
    if (!made && (purpose == TO_CREATE ? errno != EEXIST : access(store->path, F_OK) < 0)) {
        store->failed = purpose == TO_CREATE || errno != ENOENT;
        return fail(error, "cannot open %.300s: %s. %s", store->path, strerror(errno),
                    remedy_for(errno, "Run this as vgpud's user, or check --state."));
    }
    check(store, sqlite3_open_v2(store->path, &store->database, SQLITE_OPEN_READWRITE, NULL));
    if (!store->failed)
        sqlite3_busy_timeout(store->database, BUSY_MILLISECONDS);
    execute(store,
            "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA synchronous = EXTRA");
    execute(store, purpose == TO_READ ? "BEGIN" : "BEGIN IMMEDIATE");
    int64_t format = query(store, "PRAGMA user_version", NULL, NULL);
    if (format > FORMAT) {
        store->failed = true;
        fail(error,
             "%.300s is in format %d, from a newer vgpu; this one reads format %d. Upgrade vgpu, "
             "or choose another folder with --state.",
             store->path, (int)format, FORMAT);
    } else if (!format && purpose == TO_CREATE) {
        execute(store, schema);
        insert_tenant(store, DEFAULT_TENANT);
    }
    return !store->failed && (format || purpose == TO_CREATE);
}

/* Closing rolls back whatever is not committed. */
static bool finish(struct store *store)
{
    if (store->database)
        execute(store, "COMMIT");
    sqlite3_close(store->database);
    return !store->failed;
}

bool store_create(const struct state *state, struct error *error)
{
    struct store store;
    begin(&store, state, TO_CREATE, error);
    return finish(&store);
}

static void read_addresses(struct store *store, struct tenant *tenant)
{
    sqlite3_stmt *rows = prepare(store,
                                 "SELECT address FROM addresses JOIN tenants ON tenant = id"
                                 " WHERE name = ?1 ORDER BY addresses.rowid",
                                 tenant->key.tenant, NULL);
    while (tenant->address_count < MOST_TENANT_ADDRESSES && next_row(store, rows))
        if (!address_parse(text_at(rows, 0), &tenant->addresses[tenant->address_count++],
                           store->error))
            check(store, SQLITE_CORRUPT);
    sqlite3_finalize(rows);
}

static void read_limits(struct store *store, struct tenant *tenant)
{
    tenant->limits = limits_by_default(strcmp(tenant->key.tenant, DEFAULT_TENANT) != 0);
    sqlite3_stmt *rows =
        prepare(store, "SELECT name, value FROM limits WHERE tenant = " ID_OF_TENANT,
                tenant->key.tenant, NULL);
    while (next_row(store, rows)) {
        const struct limit_kind *kind = limit_named(text_at(rows, 0));
        uint64_t value = sqlite3_column_int64(rows, 1);
        if (!kind || !limit_allows(kind, value)) {
            check(store, SQLITE_CORRUPT);
            break;
        }
        limit_set(&tenant->limits, kind, value);
        tenant->chosen |= limit_bit(kind);
    }
    sqlite3_finalize(rows);
}

static void read_gpus(struct store *store, sqlite3_stmt *row, struct gpu_choice *gpus)
{
    const char *seen = text_at(row, 3), *pool = text_at(row, 4);
    struct error ignored;
    if ((*seen || *pool) && !gpu_choice_parse(*pool ? pool : seen, *pool, gpus, &ignored))
        check(store, SQLITE_CORRUPT);
}

static void read_tenant(struct store *store, sqlite3_stmt *row, struct tenant *tenant)
{
    *tenant = (struct tenant){.id = sqlite3_column_int64(row, 0)};
    const void *secret = sqlite3_column_blob(row, 2);
    if (!tenant_name_check(text_at(row, 1), store->error) ||
        sqlite3_column_bytes(row, 2) != KEY_SECRET_SIZE) {
        check(store, SQLITE_CORRUPT);
        return;
    }
    snprintf(tenant->key.tenant, sizeof tenant->key.tenant, "%s", text_at(row, 1));
    memcpy(tenant->key.secret, secret, KEY_SECRET_SIZE);
    snprintf(tenant->quarantine, sizeof tenant->quarantine, "%s", text_at(row, 5));
    read_gpus(store, row, &tenant->gpus);
    read_limits(store, tenant);
    read_addresses(store, tenant);
}

bool store_list(const struct state *state, struct tenant_list *list, struct error *error)
{
    struct store store;
    struct buffer found = {0};
    if (begin(&store, state, TO_READ, error)) {
        sqlite3_stmt *rows = prepare(&store, SELECT_TENANTS " ORDER BY name", NULL, NULL);
        while (next_row(&store, rows)) {
            struct tenant tenant;
            read_tenant(&store, rows, &tenant);
            if (!buffer_append(&found, &tenant, sizeof tenant))
                check(&store, SQLITE_NOMEM);
        }
        sqlite3_finalize(rows);
    }
    if (!finish(&store))
        buffer_free(&found);
    *list = (struct tenant_list){(struct tenant *)found.data, found.size / sizeof(struct tenant)};
    return !store.failed;
}

/* Opens the database for work on a tenant that must exist. */
static void begin_with(struct store *store, const struct state *state, enum purpose purpose,
                       const char *name, struct error *error)
{
    bool found = begin(store, state, purpose, error) &&
                 query(store, "SELECT 1 FROM tenants WHERE name = ?1", name, NULL);
    if (found || store->failed)
        return;
    store->failed = true;
    fail(error,
         "there is no tenant \"%.64s\" in %.250s%s. Create it with \"vgpu tenant add\", or name "
         "vgpud's folder with --state.",
         name, state->path, access(state->path, F_OK) < 0 ? ", which does not exist" : "");
}

bool tenant_read(const char *folder, const char *name, struct tenant *tenant, struct error *error)
{
    struct state state;
    if (!state_locate(folder, &state, error))
        return false;
    struct store store;
    begin_with(&store, &state, TO_READ, name, error);
    sqlite3_stmt *row = prepare(&store, SELECT_TENANTS " WHERE name = ?1", name, NULL);
    if (next_row(&store, row))
        read_tenant(&store, row, tenant);
    sqlite3_finalize(row);
    return finish(&store);
}

/* Keys tell the tenants of a TLS address apart. Every other address is itself the identity. */
static void require_unclaimed(struct store *store, const char *name, const struct address *address)
{
    if (address->kind == ADDRESS_TLS)
        return;
    sqlite3_stmt *owner = prepare(store,
                                  "SELECT name, address FROM addresses JOIN tenants ON tenant = id"
                                  " WHERE name != ?1",
                                  name, NULL);
    while (next_row(store, owner)) {
        struct address held;
        if (!address_parse(text_at(owner, 1), &held, store->error) || !address_same(&held, address))
            continue;
        store->failed = true;
        fail(store->error, "%.300s belongs to the tenant \"%.64s\". Choose another address.",
             address->text, text_at(owner, 0));
    }
    sqlite3_finalize(owner);
}

static void write_addresses(struct store *store, const struct tenant *tenant)
{
    const char *name = tenant->key.tenant;
    query(store, "DELETE FROM addresses WHERE tenant = " ID_OF_TENANT, name, NULL);
    for (size_t i = 0; i < tenant->address_count; i++) {
        require_unclaimed(store, name, &tenant->addresses[i]);
        query(store, "INSERT OR IGNORE INTO addresses SELECT id, ?2 FROM tenants WHERE name = ?1",
              name, tenant->addresses[i].text);
    }
}

static void write_limit(struct store *store, const struct tenant *tenant,
                        const struct limit_kind *kind)
{
    const char *name = tenant->key.tenant;
    query(store, "DELETE FROM limits WHERE tenant = " ID_OF_TENANT " AND name = ?2", name,
          kind->name);
    if (!(tenant->chosen & limit_bit(kind)))
        return;
    sqlite3_stmt *insert =
        prepare(store, "INSERT INTO limits VALUES (" ID_OF_TENANT ", ?2, ?3)", name, kind->name);
    if (insert)
        check(store, sqlite3_bind_int64(insert, 3, (int64_t)limit_get(&tenant->limits, kind)));
    next_row(store, insert);
    sqlite3_finalize(insert);
}

static void write_gpus(struct store *store, const char *name, const struct gpu_choice *gpus)
{
    query(store, "UPDATE tenants SET gpus = nullif(?2, '') WHERE name = ?1", name,
          gpus->is_pool ? "" : gpus->list);
    query(store, "UPDATE tenants SET pool = nullif(?2, '') WHERE name = ?1", name,
          gpus->is_pool ? gpus->list : "");
}

static void write_change(struct store *store, const struct tenant_change *change)
{
    const struct tenant *tenant = &change->to;
    if (change->addresses)
        write_addresses(store, tenant);
    for (const struct limit_kind *kind = limit_kinds; kind->name; kind++)
        if (change->limits & limit_bit(kind))
            write_limit(store, tenant, kind);
    if (change->gpus)
        write_gpus(store, tenant->key.tenant, &tenant->gpus);
    if (change->quarantine)
        query(store, "UPDATE tenants SET quarantine = nullif(?2, '') WHERE name = ?1",
              tenant->key.tenant, tenant->quarantine);
}

bool store_add(const struct state *state, const struct tenant_change *change, struct error *error)
{
    const char *name = change->to.key.tenant;
    struct store store;
    begin(&store, state, TO_CREATE, error);
    if (query(&store, "SELECT 1 FROM tenants WHERE name = ?1", name, NULL)) {
        store.failed = true;
        fail(error, "the tenant \"%s\" exists already. Change it with \"vgpu tenant set\".", name);
    }
    insert_tenant(&store, name);
    write_change(&store, change);
    return finish(&store);
}

bool store_change(const struct state *state, const struct tenant_change *change,
                  struct error *error)
{
    struct store store;
    begin_with(&store, state, TO_CHANGE, change->to.key.tenant, error);
    write_change(&store, change);
    return finish(&store);
}

bool store_remove(const struct state *state, const char *name, struct error *error)
{
    if (!strcmp(name, DEFAULT_TENANT))
        return fail(error, "the tenant \"" DEFAULT_TENANT "\" cannot be removed, since vgpud's own "
                           "--listen serves it. To close it to guests, remove those addresses.");
    struct store store;
    begin_with(&store, state, TO_CHANGE, name, error);
    query(&store, "DELETE FROM tenants WHERE name = ?1", name, NULL);
    return finish(&store);
}
