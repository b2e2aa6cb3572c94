/*
 * Checks the workers' accounts against NVML, through a short-lived child, and ends a worker whose
 * tenant holds far more than its quota.
 */
#pragma once

#include <sys/types.h>

#include "host/daemon/core/accounts.h"

/* The worker's program and the backend's name, which must last. */
void audit_init(const char *program, const char *backend);

/* Ignores a process that is not its own. */
void audit_child_ended(pid_t pid);

/* After a change to the account's quota, or to its workers. */
void audit_notice(struct account *account);
