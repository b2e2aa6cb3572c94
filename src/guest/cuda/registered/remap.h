/*
 * Moves registered memory into the arena and back, keeping its addresses and its bytes. It
 * moves when it is registered as mapped, or else when its device address is first asked for, so a
 * range that is only copied costs nothing.
 *
 * Kernels see it as one block, its view. A page that it fills only in part, an edge, holds other
 * data too, and perhaps another registration. So an edge has a block of its own, which both sides
 * map over the first or last page of each view that needs it. As edges are shared, opening and
 * closing take turns. They give up the lock.
 */
#pragma once

#include "base/buffer.h"
#include "guest/core/context.h"

struct remap;

/* Sets the error, to a clause with the cause and the remedy, unless that has been reported. */
CUresult remap_open(const struct context *context, uint64_t address, uint64_t size,
                    struct remap **remap, struct error *error);

/* Where kernels find the first byte. */
uint64_t remap_device_address(const struct remap *remap);

/* Pages that cannot move back stay in the arena, unharmed, until a later call can move them. */
CUresult remap_close(struct remap *remap);

/* For fork.c, under moves_lock. Adds a move back for all that is in the arena, and makes none. */
bool remap_list_moved(struct buffer *moves, struct error *error);
void remap_forget_all(void);
