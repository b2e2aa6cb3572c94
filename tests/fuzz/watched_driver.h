/*
 * Stands between the worker and its driver, and requires that each copy names only memory
 * that is the guest's. A real driver takes any other address for the worker's own memory, and
 * copies it. A target that uses this wraps backend_load.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

void watch_arena(uint64_t address, uint64_t size);

/* Whether the range has ever been the guest's. */
bool was_given(uint64_t address, uint64_t extent);
