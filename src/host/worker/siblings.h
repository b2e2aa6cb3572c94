/*
 * Lets a tenant's workers know each other, and the pids that their guests go by. Each holds a lock
 * on the tenant's ledger, an empty file: its place says the worker's pid, and its length the
 * guest's. So the record ends with the worker, however that ends.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

void siblings_announce(uint32_t guest_pid);

/* False unless the process is one of this tenant's workers. */
bool siblings_guest_pid(uint32_t worker_pid, uint32_t *guest_pid);
