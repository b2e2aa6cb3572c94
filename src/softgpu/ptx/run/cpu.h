/* The kinds of CPU that handlers are built for, and the choice among them. */
#pragma once

#include "softgpu/ptx/run/machine.h"

struct cpu {
    handler *handlers[OP_COUNT];
    unsigned window_lanes; /* that share a window of 8 bytes for each; 0 if it has no windows */
};

/* The widest that this machine has and that a module's options allow. */
const struct cpu *choose_cpu(unsigned options);
