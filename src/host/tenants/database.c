#include "host/tenants/database.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "link/stream/key.h"

#define FORMAT 2
#define BUSY_MILLISECONDS 5000
#define UNFINISHED_FILE STORE_FILE ".new"

static const char format_1[] =
    "CREATE TABLE tenants (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE,"
    "                      secret BLOB NOT NULL, gpus TEXT, pool TEXT, quarantine TEXT);"
    "CREATE TABLE limits (tenant INTEGER NOT NULL REFERENCES tenants ON DELETE CASCADE,"
    "                     name TEXT NOT NULL, value INTEGER NOT NULL, UNIQUE (tenant, name));"
    "CREATE TABLE addresses (tenant INTEGER NOT NULL REFERENCES tenants ON DELETE CASCADE,"
    "                        address TEXT NOT NULL, UNIQUE (tenant, address));";

/* Only vgpud knows the host's GPUs, so it works out older tenants' UUIDs from former_gpus. */
#define FROM_1_TO_2(CREATE)                                                                 \
    CREATE " gpu_identities (tenant INTEGER NOT NULL REFERENCES tenants ON DELETE CASCADE," \
           " position INTEGER NOT NULL, uuid BLOB NOT NULL, is_mig INTEGER NOT NULL,"       \
           " bus INTEGER NOT NULL, UNIQUE (tenant, position));" CREATE                      \
           " former_gpus (tenant INTEGER PRIMARY KEY REFERENCES tenants ON DELETE CASCADE," \
           " gpus TEXT, pool TEXT);"                                                        \
           "INSERT INTO former_gpus SELECT id, gpus, pool FROM tenants;" CREATE             \
           " origin AS SELECT hex(substr(secret, 1, 7)) AS mark FROM tenants WHERE name = " \
           "'" DEFAULT_TENANT "';"

static bool refuse_as_lost(struct transaction *transaction, const char *condition)
{
    transaction->failed = true;
    return fail(transaction->error,
                "cannot use %.300s: %s. Restore it from a backup. To start again with no tenants, "
                "move everything out of its folder.",
                transaction->path, condition);
}

static bool refuse_for_errno(struct transaction *transaction, const char *verb)
{
    transaction->failed = true;
    return fail(transaction->error, "cannot %s %.300s: %s. %s", verb, transaction->path,
                strerror(errno), remedy_for(errno, "Run this as vgpud's user, or check --state."));
}

/* The errno behind a status, or 0. SQLite's words do not tell a full disk from a read-only one. */
static int system_cause(const struct transaction *transaction, int status)
{
    if (status == SQLITE_FULL)
        return ENOSPC;
    if (status == SQLITE_READONLY)
        return access(transaction->path, W_OK) < 0 ? errno : EACCES;
    return status == SQLITE_CANTOPEN || status == SQLITE_IOERR
               ? sqlite3_system_errno(transaction->database)
               : 0;
}

void database_check(struct transaction *transaction, int status)
{
    if (transaction->failed || status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE)
        return;
    if (status == SQLITE_NOTADB || status == SQLITE_CORRUPT) {
        refuse_as_lost(transaction, "it is cut short, damaged or not a database");
        return;
    }
    transaction->failed = true;
    int cause = system_cause(transaction, status);
    fail(transaction->error, "cannot use %.300s: %s. %s", transaction->path,
         cause ? strerror(cause) : sqlite3_errstr(status),
         status == SQLITE_BUSY ? "Close the program that holds it, and try again."
                               : remedy_for(cause, "Run this as its owner, and check its disk."));
}

static void execute(struct transaction *transaction, const char *sql)
{
    if (transaction->failed)
        return;
    int status = sqlite3_exec(transaction->database, sql, NULL, NULL, NULL);
    database_check(transaction, status == SQLITE_ERROR ? SQLITE_CORRUPT : status);
}

sqlite3_stmt *database_prepare(struct transaction *transaction, const char *sql, const char *first,
                               const char *second)
{
    sqlite3_stmt *statement = NULL;
    int status = transaction->failed
                     ? SQLITE_OK
                     : sqlite3_prepare_v2(transaction->database, sql, -1, &statement, NULL);
    /* Our statements are sound, so a table or a column is missing. */
    database_check(transaction, status == SQLITE_ERROR ? SQLITE_CORRUPT : status);
    if (statement && first)
        database_check(transaction, sqlite3_bind_text(statement, 1, first, -1, SQLITE_STATIC));
    if (statement && second)
        database_check(transaction, sqlite3_bind_text(statement, 2, second, -1, SQLITE_STATIC));
    return statement;
}

bool database_next_row(struct transaction *transaction, sqlite3_stmt *statement)
{
    int status = transaction->failed ? SQLITE_DONE : sqlite3_step(statement);
    database_check(transaction, status);
    return status == SQLITE_ROW;
}

const char *database_text(sqlite3_stmt *row, int column)
{
    const unsigned char *text = sqlite3_column_text(row, column);
    return text ? (const char *)text : "";
}

int64_t database_query(struct transaction *transaction, const char *sql, const char *first,
                       const char *second)
{
    sqlite3_stmt *statement = database_prepare(transaction, sql, first, second);
    int64_t number =
        database_next_row(transaction, statement) ? sqlite3_column_int64(statement, 0) : 0;
    sqlite3_finalize(statement);
    return number;
}

void database_put_secret(struct transaction *transaction, const char *sql, const char *name)
{
    struct key key;
    transaction->failed = transaction->failed || !key_generate(name, &key, transaction->error);
    sqlite3_stmt *statement = database_prepare(transaction, sql, name, NULL);
    if (statement)
        database_check(transaction, sqlite3_bind_blob(statement, 2, key.secret, sizeof key.secret,
                                                      SQLITE_STATIC));
    database_next_row(transaction, statement);
    sqlite3_finalize(statement);
}

/* Closing rolls back whatever is not committed. */
bool database_finish(struct transaction *transaction)
{
    if (transaction->database)
        execute(transaction, "COMMIT");
    sqlite3_close(transaction->database);
    transaction->database = NULL;
    return !transaction->failed;
}

static void open_file(struct transaction *transaction, const char *path, enum purpose purpose)
{
    database_check(transaction,
                   sqlite3_open_v2(path, &transaction->database, SQLITE_OPEN_READWRITE, NULL));
    if (!transaction->failed)
        sqlite3_busy_timeout(transaction->database, BUSY_MILLISECONDS);
    execute(transaction, purpose == TO_READ ? "PRAGMA temp_store = MEMORY; BEGIN"
                                            : "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;"
                                              "PRAGMA synchronous = EXTRA; BEGIN IMMEDIATE");
}

static void convert(struct transaction *transaction)
{
    execute(transaction, FROM_1_TO_2("CREATE TABLE") "PRAGMA user_version = 2");
}

/* It gets its name only once it is whole, so an empty one under that name has been lost. */
static bool create(struct transaction *transaction, const struct state *state, int folder)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" UNFINISHED_FILE, state->path);
    unlink(path);
    /* It holds keys, and SQLite would let everyone read it. Its journal gets the same mode. */
    if (mknod(path, S_IFREG | 0600, 0) < 0)
        return refuse_for_errno(transaction, "create");
    open_file(transaction, path, TO_CREATE);
    execute(transaction, format_1);
    database_put_secret(transaction, "INSERT INTO tenants (name, secret) VALUES (?1, ?2)",
                        DEFAULT_TENANT);
    convert(transaction);
    execute(transaction, "DELETE FROM former_gpus");
    if (database_finish(transaction) && (rename(path, transaction->path) < 0 || fsync(folder) < 0))
        refuse_for_errno(transaction, "create");
    unlink(path);
    return !transaction->failed;
}

static bool has_had_database(int folder)
{
    static const char *const traces[] = {STATE_LOCK_FILE, "tenants", STORE_FILE "-journal"};
    for (size_t i = 0; i < COUNT_OF(traces); i++)
        if (faccessat(folder, traces[i], F_OK, 0) == 0)
            return true;
    return false;
}

static bool find_in(struct transaction *transaction, const struct state *state, int folder,
                    enum purpose purpose)
{
    struct stat file;
    /* SQLite would take these for a new database, and delete its journal. */
    if (stat(transaction->path, &file) == 0)
        return file.st_size > 1 || refuse_as_lost(transaction, "it is empty");
    if (errno != ENOENT)
        return refuse_for_errno(transaction, "open");
    if (lstat(transaction->path, &file) == 0)
        return refuse_as_lost(transaction, "it is a link to a missing file");
    if (has_had_database(folder))
        return refuse_as_lost(transaction, "it is missing from a folder that has had tenants");
    return purpose == TO_CREATE && create(transaction, state, folder);
}

/* Returns whether the file is there. The folder's lock keeps out whoever else would create it. */
static bool find_file(struct transaction *transaction, const struct state *state,
                      enum purpose purpose)
{
    int folder = open(state->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return (errno != ENOENT || purpose == TO_CREATE) && refuse_for_errno(transaction, "open");
    if (access(transaction->path, F_OK) < 0)
        flock(folder, LOCK_EX);
    bool found = find_in(transaction, state, folder, purpose);
    /* A trace for has_had_database. To open and close it would drop vgpud's lock on it. */
    char lock[PATH_MAX];
    snprintf(lock, sizeof lock, "%s/" STATE_LOCK_FILE, state->path);
    if (found && purpose != TO_READ)
        mknod(lock, S_IFREG | 0600, 0);
    close(folder);
    return found;
}

/* SQLite misses whole pages by itself, but reads the rest of a last one as zeros. */
static void require_whole(struct transaction *transaction)
{
    int64_t page_size = database_query(transaction, "PRAGMA page_size", NULL, NULL);
    struct stat file;
    if (page_size && stat(transaction->path, &file) == 0 && file.st_size % page_size)
        refuse_as_lost(transaction, "it is cut short");
    if (!database_query(transaction, "SELECT integrity_check = 'ok' FROM pragma_integrity_check(1)",
                        NULL, NULL) ||
        !database_query(transaction, "SELECT 1 FROM tenants WHERE name = ?1", DEFAULT_TENANT, NULL))
        database_check(transaction, SQLITE_CORRUPT);
    execute(transaction, "SELECT 1 FROM limits, addresses LIMIT 0");
}

bool database_begin(struct transaction *transaction, const struct state *state,
                    enum purpose purpose, struct error *error)
{
    *transaction = (struct transaction){.error = error};
    snprintf(transaction->path, sizeof transaction->path, "%s/" STORE_FILE, state->path);
    transaction->failed = purpose == TO_CREATE && !state_create(state, error);
    if (transaction->failed || !find_file(transaction, state, purpose))
        return false;
    open_file(transaction, transaction->path, purpose);
    int64_t format = database_query(transaction, "PRAGMA user_version", NULL, NULL);
    if (format > FORMAT) {
        transaction->failed = true;
        return fail(error,
                    "%.300s is in format %d, from a newer vgpu; this one reads format %d. Upgrade "
                    "vgpu, or choose another folder with --state.",
                    transaction->path, (int)format, FORMAT);
    }
    if (format < 1 && !transaction->failed)
        return refuse_as_lost(transaction, "it is cut short, or is not vgpu's database");
    require_whole(transaction);
    if (format < FORMAT && purpose == TO_READ)
        execute(transaction, FROM_1_TO_2("CREATE TEMP TABLE"));
    else if (format < FORMAT)
        convert(transaction);
    return !transaction->failed;
}
