/* Kernel launches: checked here, because CUDA reports a bad one at once, and then queued. */
#pragma once

#include "guest/extension.h"

/*
 * Checks a graph's kernel, and lays out its arguments in bytes that last while the lock is held. A
 * kernel's handle is replaced by its function's. May give up the lock first.
 */
CUresult launch_pack_node(CUDA_KERNEL_NODE_PARAMS *kernel, struct bytes *packed);
