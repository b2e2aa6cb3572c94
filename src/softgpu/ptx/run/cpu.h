/* The kinds of CPU that handlers are built for, and the choice among them. */
#pragma once

#include "softgpu/ptx/run/machine.h"

struct cpu {
    handler *handlers[OP_COUNT];
};

/* The widest that this machine has and that a module's options allow. */
const struct cpu *choose_cpu(unsigned options);
