/* Borrows memory for the part of the arena that has none of its own; see channel/loan.h. */
#pragma once

#include "base/range_map.h"
#include "channel/channel.h"

/* Before a range of the arena is used. On failure too, it keeps what it has borrowed. */
bool loans_cover(uint64_t address, uint64_t size);

/* Gives back each loan in which none of these ranges lies, unless the worker still has it pinned.
 */
void loans_return_unused(const struct range_map *used);

/* The file behind the start of a covered range, for as far as it is one piece. */
struct region loans_region_at(uint64_t address, uint64_t size);
