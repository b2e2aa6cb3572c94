/*
 * Adds up a tenant's counters from its workers' ledger entries. The totals are vgpud's own, and
 * only ever grow, whatever a worker writes and whenever it ends.
 */
#pragma once

#include "host/ledger.h"

/* A zeroed one is empty. */
struct counters {
    _Atomic uint64_t calls, round_trips;
    struct histogram queue_wait, call_latency;
    uint64_t faults[FAULT_KINDS];
};

/* What has been taken from one entry so far. It starts zeroed, but for the time. */
struct counters_mark {
    uint64_t started;
    struct counters seen;
    bool faulted;
};

/* Takes what is new in the entry. "fault" is vgpud's own verdict on the worker, if it has one. */
void counters_collect(struct counters *total, struct counters_mark *mark,
                      const struct ledger_entry *entry, enum fault fault, uint64_t now);
