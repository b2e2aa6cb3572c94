/* Maps the memory that the guest's agent has lent to this worker's program; see channel/loan.h. */
#pragma once

#include "base/util.h"

/*
 * For a range of the arena that the worker is about to use in any way. False unless all of it has
 * memory, which the guest then cannot return until the same range is let go.
 */
bool loans_hold(uint64_t address, uint64_t size);
void loans_let_go(uint64_t address, uint64_t size);
