/* A guest's context: the device's primary context, and all that the guest made in it. */
#pragma once

#include "base/list.h"
#include "base/range_map.h"
#include "host/worker/accounting/quota.h"
#include "host/worker/core/handles.h"
#include "host/worker/driver/backend.h"

struct context {
    struct object object;
    struct list link; /* in open_contexts */
    CUcontext driver;
    CUdevice device;
    uint64_t granularity;
    unsigned jobs;     /* unfinished ones, which keep it open */
    unsigned captures; /* begun and not ended */

    struct meter *meter;

    /* stream.c */
    CUstream collector; /* waits for the work of all other streams */
    CUevent marker;     /* carries one stream's position to the collector */
    CUevent barrier;
    CUevent place_holder;    /* work that does nothing, but that a query waits for */
    CUevent unrecorded;      /* a wait for it ends at once */
    struct list uncollected; /* streams with work that the collector does not yet follow */
    CUstream legacy_proxy;   /* NULL until it is needed */
    struct list unproxied;   /* blocking streams with work that the proxy does not yet follow */
    bool has_host_functions;
    unsigned context_syncs, legacy_syncs; /* that are waiting; see event.c */

    /* graph.c */
    uint64_t captured_size; /* of the work in its open captures */
    struct charge captured;
    bool capture_overflowed;

    struct list spare_events;             /* event.c */
    struct list open_slabs;               /* memory.c */
    struct list stagings, spare_stagings; /* staging.c */
    struct list spare_mirrors;            /* mirror.c */

    /* graph_tasks.c */
    struct range_map captured_tasks; /* by id */
    struct list open_task_sets, retired_holds;
};

extern struct list open_contexts;

/* Makes the context current on the dispatcher. */
CUresult context_enter(struct context *context);

/* The first holder creates it, and fails if the quota has no room. The last to let go ends it. */
CUresult context_retain_primary(struct call *call, CUdevice device, CUcontext *primary);
void context_release_primary(CUdevice device);

/* Goes back to the context that was last entered, after a direct cuCtxSetCurrent. */
void context_restore(void);
