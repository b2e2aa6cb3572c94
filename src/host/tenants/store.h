/*
 * The tenants, kept in an SQLite database in the state folder. Each call opens and closes it, and
 * each change is one transaction, so any number of processes may use it at once.
 */
#pragma once

#include "host/tenants/gpus.h"
#include "host/tenants/limits.h"
#include "host/tenants/state.h"
#include "link/stream/key.h"

/* It always exists, and vgpud's own --listen serves it. */
#define DEFAULT_TENANT "default"

#define STORE_FILE "vgpu.db"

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
};

/* What to change in a tenant, and to what. The rest of "to" is ignored, but for the name. */
struct tenant_change {
    struct tenant to;
    bool addresses, gpus, quarantine;
    unsigned limits; /* those of them that are not among to.chosen return to their defaults */
};

struct tenant_list {
    struct tenant *tenants; /* by name; the caller frees them */
    size_t count;
};

/* Creates the folder and the database, with the default tenant, unless they exist. */
bool store_create(const struct state *state, struct error *error);

/* Creates nothing. Without a database there are no tenants. */
bool store_list(const struct state *state, struct tenant_list *list, struct error *error);

/* One tenant, from the folder that --state named or the default one for NULL. Creates nothing. */
bool tenant_read(const char *folder, const char *name, struct tenant *tenant, struct error *error);

bool store_add(const struct state *state, const struct tenant_change *change, struct error *error);
bool store_change(const struct state *state, const struct tenant_change *change,
                  struct error *error);
bool store_remove(const struct state *state, const char *name, struct error *error);
