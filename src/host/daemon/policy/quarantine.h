/*
 * Shuts a tenant out: until it is released, if the operator or the operator's limit on faults says
 * so; and by default for a while, if it keeps harming other tenants. Only the first kind is stored.
 */
#pragma once

#include <time.h>

#include "host/tenants/store.h"

struct account;

/* The times of the latest of some events. */
struct history {
    uint64_t count; /* since the tenant's last release */
    uint64_t times[MOST_FAULTS];
};

/* Part of an account. It starts zeroed. */
struct quarantine {
    char reason[QUARANTINE_REASON_SIZE]; /* empty while the tenant is free */
    bool unsaved;                        /* vgpud imposed it, and the store does not know yet */
    uint64_t lifts_at;                   /* 0 unless it lifts by itself */
    time_t lifts_on;                     /* the same, by the calendar */
    uint64_t kills_at;                   /* the programs that have been told to end, or 0 */
    struct history faults, harms;
};

/* Counts one of enum fault. "harm" is what it has cost other tenants, or NULL for nothing. */
void quarantine_note_fault(struct account *account, unsigned fault, const char *harm);

/* Takes the store's word, unless that is out of date. */
void quarantine_follow(struct account *account, const char *stored_reason);

/* Forgets its faults too. */
void quarantine_lift(struct account *account);

/* Returns false, with what the tenant's programs are told. */
bool quarantine_explain(const struct account *account, struct error *error);

/* Stores those that vgpud has imposed. After a failure, it waits a while before it tries again. */
void quarantines_save(const struct state *state);

/* Does what is due, and returns when more will be. */
uint64_t quarantines_tick(void);
