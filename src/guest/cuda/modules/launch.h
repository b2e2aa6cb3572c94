/* Kernel launches: checked here, because CUDA reports a bad one at once, and then queued. */
#pragma once

#include "guest/extension.h"

/*
 * Lays out a launch's arguments, in bytes that last while the lock is held. A kernel's handle is
 * replaced by its function's, which may give up the lock first.
 */
CUresult launch_pack(CUfunction *function, void **arguments, void **extra, struct bytes *packed);

/* Checks the shape of a node whose function launch_pack has found. */
CUresult launch_check_node(const CUDA_KERNEL_NODE_PARAMS *kernel);
