/*
 * The memory that vgpud shares with all the workers of one tenant, and with no others. Only vgpud
 * can write the rules. Each worker writes its own entry of the ledger, so vgpud distrusts that.
 * GPUs go by the host's ordinals, and times are in nanoseconds.
 */
#pragma once

#include "base/histogram.h"
#include "host/gpus.h"

enum {
    MOST_GPUS = 64,
    MOST_WORKERS = 1024, /* of one tenant */
    WORK_PERIODS = 4,
};

/* More than a bare context takes of any GPU's memory. */
#define LARGEST_CONTEXT GIB

enum gate {
    GATE_CLOSED, /* the tenant must wait for a turn */
    GATE_TURN,   /* it may submit a little work at a time */
    GATE_FREE,   /* it has the GPU to itself */
};

/* They may change at any time. A limit of 0 is no limit. */
struct rules {
    _Atomic uint32_t entries; /* the ledger's later entries have never been used */
    _Atomic uint32_t calls_per_second;
    _Atomic uint64_t memory;
    _Atomic uint64_t host_memory;
    _Atomic uint64_t kernel_time;
    _Atomic bool times_only_contention; /* the watchdog counts only while a GPU is contended */
    _Atomic uint8_t gates[MOST_GPUS];
    _Atomic bool is_contended[MOST_GPUS]; /* another tenant has work for it */
    char dismissal[512];                  /* why vgpud hangs up the bells, written before it does */
    /* By a worker's own ordinals. Each is written once, before any worker needs it. */
    struct gpu_identity identities[MOST_GPUS];
    char tenant[64]; /* its name, for messages */
};

enum fault {
    FAULT_NONE,
    FAULT_DEVICE,   /* such as a kernel's bad address */
    FAULT_TIMEOUT,  /* the watchdog ended the worker */
    FAULT_PROTOCOL, /* the guest sent nonsense */
    FAULT_CRASH,
    FAULT_KINDS
};

/* What a worker wants of a GPU. */
enum demand {
    DEMAND_ATTACHED = 1, /* it has a context there */
    DEMAND_WAITING = 2,  /* for its gate to open */
    DEMAND_ACTIVE = 4,   /* it has work there, or had a moment ago */
};

/* vgpud clears it when the worker has ended. */
struct ledger_entry {
    _Alignas(64) _Atomic uint64_t gpus; /* from vgpud: the set that the worker sees, or 0 for all */
    _Atomic uint32_t worker_pid;        /* from vgpud */
    _Atomic uint32_t guest_pid;
    _Atomic uint32_t outside_pid; /* the worker's in NVML, if that is not its own */
    _Atomic uint32_t fault;       /* its first */

    _Atomic uint64_t contexts; /* the set of GPUs on which it has one */
    _Atomic uint64_t host_memory;
    _Atomic uint64_t pinned_memory; /* the part of that which lies in the channel's arena */
    _Atomic uint64_t held_memory;   /* and the part that is commands which wait in the worker */
    _Atomic uint64_t memory[MOST_GPUS];
    _Atomic uint64_t context_memory[MOST_GPUS]; /* besides that; the tenant's largest is free */

    _Atomic uint8_t demand[MOST_GPUS];
    _Atomic uint64_t busy_time[MOST_GPUS];
    struct histogram queue_wait;

    _Atomic uint64_t calls, round_trips;
    struct histogram call_latency;
};

struct ledger {
    _Atomic uint64_t calls_paid_until;                     /* see worker/accounting/call_rate.c */
    _Atomic uint64_t recent_work[MOST_GPUS][WORK_PERIODS]; /* see worker/accounting/utilisation.c */
    struct ledger_entry entries[MOST_WORKERS];
};
