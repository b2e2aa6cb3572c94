/* Which of the host's GPUs a tenant's next worker gets. */
#pragma once

#include "host/daemon/core/accounts.h"

/* As the backend's probe found them. */
extern struct host_gpus host_gpus;

/*
 * The set for a new worker. A tenant with a pool gets the GPU that its running programs are on, or
 * with none running, the least loaded.
 */
bool placement_choose(const struct account *account, uint64_t *gpus, struct error *error);
