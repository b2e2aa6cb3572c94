/*
 * Keeps a worker waiting, with its driver started, for each of the few tenants that were last
 * active. It has no context, no ledger entry and no guest, so it counts as nobody's process.
 */
#pragma once

#include "host/daemon/core/accounts.h"
#include "host/daemon/core/children.h"
#include "host/daemon/core/options.h"

/* The worker's program and the backend's name must last. */
void ready_init(const struct options *options, const char *worker_program, const char *backend);

/* After the tenants have changed: replaces workers that have the wrong GPUs, and fills any room. */
void ready_review(void);

/* Before the account is closed. */
void ready_forget(const struct account *account);

/*
 * Has the account's waiting worker carry out a plan to serve, and returns its pid; or 0 if none
 * waits that sees these GPUs. Either way, another will be started soon.
 */
pid_t ready_take(struct account *account, uint64_t gpus, const struct child_plan *plan);
