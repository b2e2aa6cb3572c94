/*
 * How vgpud starts a worker, which finds its sandbox in its environment:
 *
 *   vgpu-worker probe BACKEND
 *       Writes a probe_report, and exits with a probe_status.
 *   vgpu-worker audit BACKEND UUID...
 *       Writes a struct error, empty if all went well, then a gpu_process for each on each GPU.
 *   vgpu-worker serve BACKEND ENTRY FLAGS OFFSET SIZE
 *       Serves the channel on the descriptors below.
 *   vgpu-ready wait BACKEND
 *       The same, once the rest has come on WORKER_SOCKET_FD; see handover.h.
 */
#pragma once

#include "base/error.h"
#include "host/gpus.h"

enum {
    WORKER_SOCKET_FD = 3,
    WORKER_REGION_FD = 4,
    WORKER_LEDGER_FD = 5, /* ENTRY is the worker's place in it; see ledger.h */
    WORKER_RULES_FD = 6,
    WORKER_BELL_FD = 7, /* a socket, on which a byte says that a gate or a demand has changed */
};

enum {
    PROBE_REPORT_FD = 3
};

enum {
    AUDIT_FD = 3,
    MOST_LISTED_PROCESSES = 16384, /* on one GPU */
};

struct gpu_process {
    uint32_t gpu, pid;
    uint64_t memory;
};

/* From the best to the worst. */
enum probe_status {
    PROBE_WORKS,
    PROBE_NO_LIBRARY,
    PROBE_NO_COMPILER,
    PROBE_NO_CONTEXT,
    PROBE_NO_DEVICE,
    PROBE_PAGEABLE_ACCESS, /* in spite of the layer "hmm" */
    PROBE_NO_LAYER,        /* plus the layer of the sandbox that could not be applied */
};

struct probe_report {
    char device[256]; /* the first one's name */
    struct host_gpus gpus;
    uint64_t worker_ram; /* its own, once it has a context */
    struct error problem;
};
