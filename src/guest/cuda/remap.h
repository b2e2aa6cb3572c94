/* Moves a program's own pages into the arena and back, keeping their addresses and their bytes. */
#pragma once

#include "base/util.h"

/*
 * Only whole pages of private, writable memory can move. A page that is shared with other data
 * could lose another thread's write, and a shared mapping would lose its other users.
 */
bool remap_is_possible(uint64_t address, uint64_t size);

bool remap_into_arena(uint64_t address, uint64_t size, uint64_t arena_address);
bool remap_out_of_arena(uint64_t address, uint64_t size);
