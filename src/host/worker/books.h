/* The worker's view of its tenant's rules and ledger, which stay mapped until it ends. */
#pragma once

#include "base/error.h"
#include "host/ledger.h"

struct books {
    const struct rules *rules;
    struct ledger *ledger;
    struct ledger_entry *own;
};

extern struct books books;

bool books_open(uint32_t entry, struct error *error);

/* The host's ordinal for one of this worker's devices. */
unsigned books_gpu(unsigned ordinal);

/* Keeps the first. Safe from any thread. */
void books_note_fault(enum fault fault);
