/*
 * How vgpud starts a worker:
 *   vgpu-worker probe BACKEND                            prints the first device's name, or why not
 *   vgpu-worker serve BACKEND ENTRY FLAGS OFFSET SIZE    serves the channel on the descriptors
 * below
 */
#pragma once

enum {
    WORKER_SOCKET_FD = 3,
    WORKER_REGION_FD = 4,
    WORKER_LEDGER_FD = 5, /* ENTRY is the worker's place in it; see ledger.h */
    WORKER_RULES_FD = 6,
    WORKER_BELL_FD = 7, /* a socket, on which a byte says that a gate or a demand has changed */
};
