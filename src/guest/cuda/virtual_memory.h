/* Address reservations and mappings, which need no context. */
#pragma once

#include "base/util.h"

/* Whether mappings, one right behind another, cover the range. */
bool virtual_memory_is_mapped(uint64_t address, uint64_t size);
