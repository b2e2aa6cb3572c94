/*
 * Holds the tenant to its quotas, across all of its workers. Whatever takes memory owns a charge,
 * which is raised before the memory is taken and lowered after it is freed. From any thread,
 * though a charge is for one at a time.
 */
#pragma once

#include "host/worker/core/call.h"
#include "host/worker/driver/backend.h"

enum charge_kind {
    CHARGE_HOST,
    CHARGE_PINNED,  /* host memory in the arena */
    CHARGE_HELD,    /* host memory in the backlog */
    CHARGE_CREATED, /* device memory from cuMemCreate */
    CHARGE_CONTEXT, /* a bare context. The tenant's largest on a device is free. */
    CHARGE_DEVICE,  /* all else that counts as device memory */
};

/* A zeroed one is for host memory, and holds none. */
struct charge {
    enum charge_kind kind;
    CUdevice device;
    uint64_t size;
};

/*
 * Fails, with no change, if it would grow past the quota. The call, if given, learns why. Before it
 * refuses the dispatcher plain host memory, it waits for the releases.
 */
CUresult charge_set(struct call *call, struct charge *charge, uint64_t size);

/* For memory that has been taken already, and for giving it back. */
void charge_force(struct charge *charge, uint64_t size);

/* Returns CUDA's out-of-memory error, with a line that names the quota. */
CUresult quota_refuse(struct call *call, enum charge_kind kind);

bool quota_is_set(void);

/* The sum of the tenant's CHARGE_HELD charges. */
uint64_t quota_held(void);

/* How far forced charges have taken the tenant past its quota of host memory. */
uint64_t quota_host_overdraft(void);

/* Keeps the tenant from creating other contexts. False, with no lock, if it has no quota. */
bool quota_lock_contexts(void);
void quota_unlock_contexts(void);

/* The smallest that the tenant's other workers have on the device, or 0 if they have none. */
uint64_t quota_known_context_size(CUdevice device);

/* The sum of this worker's CHARGE_CREATED charges. */
uint64_t quota_created(CUdevice device);

struct memory_view {
    uint64_t total, free, used;
};

/* Turns the device's figures into the tenant's. */
struct memory_view quota_view(CUdevice device, struct memory_view real);
