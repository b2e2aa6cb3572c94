/*
 * Lets calls that change the same thing take turns, in the order of their coming, although each
 * gives up the session's lock while it waits for the worker. Calls on other things go on.
 */
#pragma once

#include <stdint.h>

#include "base/list.h"

/* Its owner keeps it in place until it ends. */
struct claim {
    struct list link;
    const void *subject; /* only compared */
    uint64_t start, size;
};

/* Waits, without the lock, for earlier claims on any of this part of the subject. */
void claim_part(struct claim *claim, const void *subject, uint64_t start, uint64_t size);
void claim_whole(struct claim *claim, const void *subject);
void claim_end(struct claim *claim);
