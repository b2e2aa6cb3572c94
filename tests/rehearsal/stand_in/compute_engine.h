/* The engine that takes launches, and small uploads that travel inside a command buffer. */
#pragma once

#include "channel.h"

void compute_engine_execute(struct registers *registers, unsigned method, uint32_t word);
