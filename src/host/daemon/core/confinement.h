/* Which sandbox each of vgpud's children gets. The layers are settled at start-up, once. */
#pragma once

#include "host/daemon/core/accounts.h"
#include "host/daemon/core/children.h"
#include "host/daemon/core/options.h"
#include "host/sandbox/sandbox.h"
#include "host/tenants/state.h"

/* The state is NULL if there is none. */
bool confinement_init(const struct options *options, const struct state *state,
                      struct error *error);

/* Only for the start-up probe: this machine cannot give the layer, for this reason. */
void confinement_give_up(enum layer layer, const char *reason);

/* Fails if the layers that are left would let a worker read the state folder. */
bool confinement_check(struct error *error);

/* Logs the layers, and why any is missing. */
void confinement_report(void);

struct sandbox confinement_of_relay(void);
struct sandbox confinement_of_probe(void);
struct sandbox confinement_of_audit(const char *backend);

/* Shows the child these GPUs alone, to CUDA and in /dev. The plan is good until the next call. */
void confinement_to_gpus(struct child_plan *plan, const struct host_gpus *host, uint64_t gpus);

/* Starts a tenant's worker on these GPUs, with its writable folder. Returns the pid, or -1. */
pid_t confinement_start_worker(const struct account *account, const char *backend,
                               const struct host_gpus *host, uint64_t gpus, struct child_plan *plan,
                               struct error *error);
