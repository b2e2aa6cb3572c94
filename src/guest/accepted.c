#include "guest/accepted.h"

#include <stdatomic.h>

enum {
    SETS = 2048,
    WAYS = 8,
};

static _Atomic uint64_t hashes[SETS][WAYS];
static _Atomic unsigned next_ways[SETS];

static unsigned set_of(uint64_t hash)
{
    return (hash >> 32) % SETS;
}

/* With its lowest bit set, none is taken for an empty place. */
bool accepted_before(uint64_t hash)
{
    for (unsigned way = 0; way < WAYS; way++)
        if (hashes[set_of(hash)][way] == (hash | 1))
            return true;
    return false;
}

void accepted_note(uint64_t hash)
{
    hashes[set_of(hash)][next_ways[set_of(hash)]++ % WAYS] = hash | 1;
}
