/*
 * Shuts a tenant out: until it is released, if the operator or the operator's limit on faults says
 * so; and by default for a while, if it keeps harming other tenants. Only the first kind is stored.
 */
#pragma once

#include <time.h>

#include "host/daemon/core/accounts.h"

/* Where they are stored. With NULL, none is. */
void quarantines_init(const struct state *state);

/* Counts one of enum fault. "harm" is what it has cost other tenants, or NULL for nothing. */
void quarantine_note_fault(struct account *account, unsigned fault, const char *harm);

/* Takes the store's word, unless that is out of date. */
void quarantine_follow(struct account *account, const char *stored_reason);

/* Forgets its faults too. */
void quarantine_lift(struct account *account);

/* Returns false, with what the tenant's programs are told. */
bool quarantine_explain(const struct account *account, struct error *error);

/* For an account that is closing. */
void quarantine_forget(struct account *account);
