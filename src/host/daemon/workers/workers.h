/* Chooses the backend, and starts workers on it. */
#pragma once

#include "channel/channel.h"
#include "host/daemon/core/accounts.h"
#include "host/daemon/workers/probe.h"

/* Finds the worker program, and checks that the backend, or one for "auto", has a device. */
bool workers_init(const char *backend, struct backend_choice *choice, struct error *error);

/*
 * Starts an account's worker, and returns its pid; or -1, or 0 if the tenant has no room for
 * another. The caller keeps both descriptors.
 */
pid_t worker_start(void *account, int socket, const struct region *region, unsigned flags,
                   struct error *error);

/*
 * Answers a request with a new region and a worker, and returns true; or with the reason why not.
 * The relay is the process that asks, or 0 for a local program.
 */
bool worker_grant(struct account *account, int socket, pid_t relay);

/* The GPUs that the account's next worker would get. False if it would get none. */
bool worker_foresee(const struct account *account, uint64_t *gpus);

/* Starts one that waits for a handover on the socket, and returns its pid or -1. */
pid_t worker_start_waiting(const struct account *account, uint64_t gpus, int socket);
