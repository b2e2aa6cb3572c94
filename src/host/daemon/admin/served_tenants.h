/*
 * Keeps the running daemon's accounts and routes in step with the tenant store, and owns them. A
 * tenant's address that cannot be opened stops nothing else, and is tried again from time to time.
 */
#pragma once

#include "host/daemon/core/options.h"
#include "host/tenants/state.h"

/*
 * The state is NULL for a daemon with only the default tenant, and must outlive the tenants, as
 * must the text that ends each "listening on" line (NULL for no such lines). Fails if one of
 * vgpud's own addresses cannot be opened, unless its host is a name, which is looked up as any
 * tenant's is.
 */
bool tenants_open(const struct state *state, const struct options *options, const char *serving,
                  struct error *error);

/* Reads the store again. */
bool tenants_reload(struct error *error);

/* The same after a release, which also ends a quarantine that never reached the store. */
bool tenant_release(const char *tenant, struct error *error);

/* Whether it is too early to say if the tenant is served. */
bool tenant_is_being_looked_up(const char *tenant);

/* Sets the one function that is called whenever a look-up has ended. */
void tenants_after_lookup(void (*call)(void));

/* Fails if the tenant exists, and lacks one of its addresses or GPUs. */
bool tenant_is_served(const char *tenant, struct error *error);

/* Those from vgpud's command line, from 0 until the result is NULL. */
const char *tenants_own_address(size_t index);

void tenants_close(void);
