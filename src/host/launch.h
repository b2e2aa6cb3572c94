/*
 * How vgpud starts a worker:
 *   vgpu-worker probe BACKEND                      prints the first device's name, or why not
 *   vgpu-worker serve BACKEND FLAGS OFFSET SIZE    serves the channel on the descriptors below
 */
#pragma once

enum {
    WORKER_SOCKET_FD = 3,
    WORKER_REGION_FD = 4,
    WORKER_LEDGER_FD = 5, /* one empty file for all of a tenant's workers; see worker/siblings.h */
};
