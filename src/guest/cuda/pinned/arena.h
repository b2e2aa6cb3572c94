/* The pinned heap: the part of the arena from which memory that kernels reach is taken. */
#pragma once

#include "base/range_map.h"

/* Whole pages. It goes back when its last user lets go. */
struct block {
    struct range range;
    unsigned users;
};

/* Why kernels reach no host memory on this link, with the remedy, or NULL if they do. */
const char *arena_obstacle(void);

static inline bool arena_can_be_shared(void)
{
    return !arena_obstacle();
}

/* As arena_obstacle, for a heap that is full, and for a pin that the worker refuses. */
const char *arena_why_full(void);
extern const char arena_why_refused[];

/* At exactly this address, if it is free. The caller unmaps it. */
bool arena_map(uint64_t address);

bool arena_contains(uint64_t address);

/* With one user, or NULL. Both may give up the lock. */
struct block *arena_take(uint64_t size);
void arena_give_back(struct block *block);

/* Gives pages back to the host, though the program may have locked them. */
void arena_discard(uint64_t address, uint64_t size);

/* How much of the start of a block's range lies in one run of the file behind it. */
uint64_t arena_run_size(uint64_t address, uint64_t size);

/* A second mapping of such a run, anywhere, or MAP_FAILED. */
void *arena_map_again(uint64_t address, uint64_t size);

/* Into memory that is zeroed, without bringing into being the pages that were never touched. */
void arena_copy_out(void *target, uint64_t address, uint64_t size);
