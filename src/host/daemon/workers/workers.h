/* Chooses the backend, and sees each worker from its start to its end. */
#pragma once

#include "channel/channel.h"
#include "host/daemon/core/accounts.h"
#include "host/daemon/core/options.h"
#include "host/daemon/workers/probe.h"

/* Finds the worker program, and checks that the backend has a device. */
bool workers_init(const struct options *options, struct backend_choice *choice,
                  struct error *error);

/* What a new worker serves. The caller keeps both descriptors. */
struct worker_channel {
    int socket;
    const struct region *region;
    unsigned flags;
    pid_t relay; /* 0 for a local program, or one over PCI */
};

/* For a program that has been admitted to these GPUs. Returns the worker's pid, or -1. */
pid_t worker_start(struct account *account, uint64_t gpus, struct worker_channel channel,
                   struct error *error);

/* Ignores a process that is no worker. "crashed" if a signal of its own ended it. */
void workers_child_ended(pid_t pid, bool crashed);

/* For an account that is closing. Kills its workers and relays. */
void workers_forget(struct account *account);
