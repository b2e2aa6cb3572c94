/*
 * Swaps registered pages for private copies while the program forks, so that the child has them
 * from its first instruction: they may hold its stack, or what libc and other handlers use.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* For what remap_list_moved has listed. False, with the cause, if the child may lack some. */
bool swaps_prepare(const struct buffer *moved, struct error *error);

/* Reports its own failures. */
void swaps_finish_in_parent(void);
void swaps_finish_in_child(void);
