/*
 * The tenants, kept in an SQLite database in the state folder. Each call opens and closes it, and
 * each change is one transaction, so any number of processes may use it at once.
 */
#pragma once

#include "host/tenants/gpus.h"
#include "host/tenants/limits.h"
#include "host/tenants/state.h"
#include "link/stream/key.h"

enum {
    MOST_TENANT_ADDRESSES = 16,
    QUARANTINE_REASON_SIZE = 256,
};

struct tenant {
    int64_t id;     /* never reused, unlike the name */
    struct key key; /* holds the name too */
    size_t address_count;
    struct address addresses[MOST_TENANT_ADDRESSES];
    struct limits limits; /* those in force, whether chosen or by default */
    unsigned chosen;      /* a bit for each entry of limit_kinds that the operator has set */
    struct gpu_choice gpus;
    char quarantine[QUARANTINE_REASON_SIZE]; /* why it is shut out, or empty */

    struct gpu_identities identities;
    bool has_former_gpus; /* from before identities were stored: the GPUs that it knew then */
    struct gpu_choice former_gpus;
};

/* What to change in a tenant, and to what. The rest of "to" is ignored, but for the name. */
struct tenant_change {
    struct tenant to;
    bool addresses, gpus, quarantine, new_key;
    unsigned limits; /* those of them that are not among to.chosen return to their defaults */
};

struct tenant_list {
    struct tenant *tenants; /* by name; the caller frees them */
    size_t count;
    char origin[16]; /* tells this database and its backups from any other */
};

/* Creates the folder and the database, with the default tenant, unless they exist. */
bool store_create(const struct state *state, struct error *error);

/* Creates nothing. A folder that has never had a database has no tenants. */
bool store_list(const struct state *state, struct tenant_list *list, struct error *error);

/* NULL if the list has none of that name. */
const struct tenant *tenant_find(const struct tenant_list *list, const char *name);

/* One tenant, from the folder that --state named or the default one for NULL. Creates nothing. */
bool tenant_read(const char *folder, const char *name, struct tenant *tenant, struct error *error);

bool store_add(const struct state *state, const struct tenant_change *change, struct error *error);
bool store_change(const struct state *state, const struct tenant_change *change,
                  struct error *error);
bool store_remove(const struct state *state, const char *name, struct error *error);

struct new_identities {
    int64_t tenant;
    const struct gpu_identity *at;
    size_t count;
};

/* Those that are stored already stay as they are. */
bool store_identities(const struct state *state, const struct new_identities *tenants, size_t count,
                      struct error *error);
