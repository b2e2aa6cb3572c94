/* Shuts out a tenant that keeps faulting, or that the operator has named, until it is released. */
#pragma once

#include "host/tenants/store.h"

struct account;

/* Part of an account. It starts zeroed. */
struct quarantine {
    char reason[QUARANTINE_REASON_SIZE]; /* empty while the tenant is free */
    bool unsaved;                        /* vgpud imposed it, and the store does not know yet */
    uint64_t fault_count;                /* since its last release */
    uint64_t fault_times[MOST_FAULTS];   /* a ring of the latest */
};

/* Counts one of enum fault. At the tenant's limit, ends its programs. */
void quarantine_note_fault(struct account *account, unsigned fault);

/* Takes the store's word, unless that is out of date. */
void quarantine_follow(struct account *account, const char *stored_reason);

/* Forgets its faults too. */
void quarantine_lift(struct account *account);

/* Stores those that vgpud has imposed. After a failure, it waits a while before it tries again. */
void quarantines_save(const struct state *state);
