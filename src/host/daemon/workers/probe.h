/*
 * Tries the backend at start-up, and finds which layers of the sandbox this machine can give. It
 * asks confined workers, so vgpud never loads a driver, and a sandbox that breaks one shows at
 * once.
 */
#pragma once

#include "host/tenants/gpus.h"

struct backend_choice {
    const char *name;
    char device[512]; /* the first device's name */
    struct host_gpus gpus;
    uint64_t worker_ram;
};

/* Checks that the backend has a device. The program is the worker. */
bool probe_backends(const char *program, const char *backend, struct backend_choice *choice,
                    struct error *error);
