/* The tenants and their workers, as the running daemon knows them. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base/list.h"
#include "host/daemon/core/counters.h"
#include "host/daemon/core/loop.h"
#include "host/daemon/core/share.h"
#include "host/ledger.h"
#include "host/tenants/store.h"
#include "link/stream/key.h"

/* The times of the latest of some events. */
struct history {
    uint64_t count; /* since the tenant's last release */
    uint64_t times[MOST_FAULTS];
};

/* See policy/quarantine.h. It starts zeroed. */
struct quarantine {
    char reason[QUARANTINE_REASON_SIZE]; /* empty while the tenant is free */
    bool unsaved;                        /* vgpud imposed it, and the store does not know yet */
    struct timer lift;                   /* set if it lifts by itself */
    time_t lifts_on;                     /* the same, by the calendar */
    struct timer kill;                   /* set while programs have been told to end */
    struct history faults, harms;
};

struct account {
    struct list link; /* in accounts */
    int64_t id;
    struct key key;
    struct limits limits;
    bool counts_every_fault; /* the operator has set its limit on them */
    struct gpu_choice gpus;
    size_t identity_count, identities_stored; /* of those in its rules; see gpu_identities.h */
    struct quarantine quarantine;
    char folder[PATH_MAX]; /* empty with no state folder */

    struct list workers;
    struct list boots; /* of its machines; see reboots.h */
    struct rules *rules;
    struct ledger *ledger;
    int rules_fd, ledger_fd;
    struct counters counters;

    /* Its quota on each GPU, or what it still holds from a higher one; see audit.h. */
    uint64_t allowed_memory[MOST_GPUS];
    bool is_audited;

    struct list active_link; /* in the scheduler's list, unless it wants nothing of any GPU */
    uint64_t device_time;    /* nanoseconds, on all GPUs; see scheduler.h */
    struct {
        struct share share;
        uint64_t unclaimed; /* time that has passed, which its workers may yet report */
    } on_gpu[MOST_GPUS];
};

/* Its account owns it. */
struct worker {
    struct list link; /* in its account's workers, which are in the order of their entries */
    struct account *account;
    pid_t pid;
    pid_t relay;                   /* or 0 */
    uint64_t ram, ram_measured_at; /* see worker_ram.h */
    uint32_t index;
    uint64_t gpus; /* those that it sees, with a bit for each ordinal */
    struct ledger_entry *entry;
    struct counters_mark mark;
    struct watch bell;             /* the other end of its WORKER_BELL_FD */
    enum fault fault;              /* set by whoever ends it for one */
    uint64_t busy_time[MOST_GPUS]; /* as the scheduler last read it */
    uint64_t contended_at; /* when it last had work on a GPU that another tenant wanted, or 0 */
    const char *harm;      /* to other tenants, set by whoever ends it for that */
};

extern struct list accounts;

struct account *account_open(int64_t id, const struct key *key, struct error *error);

/* It must have no workers left, and the other modules must have forgotten it. */
void account_close(struct account *account);

/* Workers see them at once. "chosen" is as in struct tenant. */
void account_set_limits(struct account *account, const struct limits *limits, unsigned chosen);

/* One for each guest process, whatever its link. */
unsigned account_processes(const struct account *account);

/*
 * The bytes that its workers say they hold, but for the one context that is free. No sum of these
 * over the GPUs passes INT64_MAX.
 */
uint64_t account_memory(const struct account *account, unsigned gpu);
uint64_t account_host_memory(const struct account *account);

/* Gives a worker that is about to start the first free entry in the ledger. */
struct worker *account_add_worker(struct account *account, struct error *error);

/* Keeps its counts, clears its entry and frees it. */
void account_drop_worker(struct worker *worker);

/* NULL if the process is no worker. */
struct worker *accounts_find_worker(pid_t pid);
