/* The engine that copies and fills rows of memory. It knows nothing of arrays' layouts. */
#pragma once

#include "channel.h"

void copy_engine_execute(const struct registers *registers, unsigned method, uint32_t word);
