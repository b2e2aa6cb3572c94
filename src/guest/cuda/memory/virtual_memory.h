/* Address reservations and mappings, which need no context. */
#pragma once

#include "guest/cuda/memory/memory.h"

bool virtual_memory_is_mapped(uint64_t address, uint64_t size);

/* False, leaving the facts alone, unless memory is mapped at the address. */
bool virtual_memory_describe(uint64_t address, const struct range *reservation,
                             struct pointer_facts *facts);
