/*
 * One transaction on the state folder's SQLite database. It is never opened unless it is whole, and
 * a lost one is never replaced. After a failure every step does nothing, and the error holds the
 * first cause.
 */
#pragma once

#include <sqlite3.h>

#include "host/tenants/state.h"

struct transaction {
    char path[PATH_MAX];
    sqlite3 *database;
    struct error *error;
    bool failed;
};

enum purpose {
    TO_READ, /* writes nothing, even to a database in an older format */
    TO_CHANGE,
    TO_CREATE, /* the folder and the database, with the default tenant, unless they exist */
};

/* Returns whether there is a database to work on. Finish it either way. */
bool database_begin(struct transaction *transaction, const struct state *state,
                    enum purpose purpose, struct error *error);

/* Commits, unless a step has failed. */
bool database_finish(struct transaction *transaction);

/* Notes one of SQLite's statuses. SQLITE_CORRUPT also stands for a row that makes no sense. */
void database_check(struct transaction *transaction, int status);

/* The two texts are the parameters ?1 and ?2, or NULL. They must outlive the statement. */
sqlite3_stmt *database_prepare(struct transaction *transaction, const char *sql, const char *first,
                               const char *second);
bool database_next_row(struct transaction *transaction, sqlite3_stmt *statement);
const char *database_text(sqlite3_stmt *row, int column);

/* Runs a statement, and returns the number in its first row, or 0 if it has none. */
int64_t database_query(struct transaction *transaction, const char *sql, const char *first,
                       const char *second);

/* Runs a statement in which ?1 is the tenant's name, and ?2 a new secret for its key. */
void database_put_secret(struct transaction *transaction, const char *sql, const char *name);
