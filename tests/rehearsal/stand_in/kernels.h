/*
 * What becomes of a launch. No GPU code runs, so a program's kernels are only recorded. But the
 * driver fills and copies device memory with kernels of its own, and their work is done here.
 */
#pragma once

#include "board.h"

/* Takes the GPU's addresses of the instructions, and of the constants that hold the arguments.
 * False if it faults. */
bool kernel_launch(struct launch *launch, uint64_t code, uint64_t constants);
