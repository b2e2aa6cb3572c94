/* Stream memory operations: writes of a word, and waits for one to have a value. */
#pragma once

#include "softgpu/driver/order/command.h"

/* A batch of memory operations, for a stream or a graph. */
CUresult stream_memory_command(struct device *device, const CUDA_BATCH_MEM_OP_NODE_PARAMS *given,
                               struct command **command);
