/* The worker's view of its tenant's rules and ledger, which stay mapped until it ends. */
#pragma once

#include "base/error.h"
#include "host/ledger.h"

struct tenant_files {
    const struct rules *rules;
    struct ledger *ledger;
    struct ledger_entry *entry; /* this worker's */
};

extern struct tenant_files tenant;

bool tenant_map_files(uint32_t entry, struct error *error);

/* The host's ordinal for one of this worker's devices. */
unsigned tenant_host_gpu(unsigned ordinal);

/* Keeps the first. Safe from any thread. */
void tenant_note_fault(enum fault fault);
