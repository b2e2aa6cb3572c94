/* Lets two ends of a channel, in one process, reach its rings at the same addresses. */
#pragma once

#include <sys/mman.h>

#include "channel/channel.h"

/*
 * ThreadSanitizer knows memory by its address, and would see no race between two mappings. This one
 * is never unmapped, so either end may close first.
 */
static inline bool share_one_view(struct channel *first, struct channel *second)
{
    uint8_t *view = mmap(NULL, CHANNEL_ARENA_OFFSET, PROT_READ | PROT_WRITE, MAP_SHARED,
                         first->region.fd, (off_t)first->region.offset);
    struct channel *ends[] = {first, second};
    for (size_t i = 0; i < COUNT_OF(ends) && view != MAP_FAILED; i++) {
        struct ring *rings[] = {&ends[i]->commands, &ends[i]->replies, &ends[i]->urgent};
        uint8_t *own = ends[i]->mapping;
        for (size_t j = 0; j < COUNT_OF(rings); j++) {
            rings[j]->shared = (struct ring_shared *)(view + ((uint8_t *)rings[j]->shared - own));
            rings[j]->data = view + (rings[j]->data - own);
        }
    }
    return view != MAP_FAILED;
}
