/* Puts other pages in the place of a program's own, with the same bytes, losing no write. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct move {
    uint64_t address, size;
    int protection;
    void *pages;    /* the new ones, mapped elsewhere until they are in place, and then NULL */
    uint64_t bytes; /* where they are filled from */
    /* If set, only the bytes that differ from these are taken, since the pages have their own. */
    const uint8_t *earlier;
    uint8_t *record; /* if set, gets the bytes that the pages were given */
};

#define FOR_EACH_MOVE(item, moves)                            \
    for (struct move * (item) = (struct move *)(moves)->data; \
         (uint8_t *)(item) < (moves)->data + (moves)->size; (item)++)

/* Zeroed private pages, or MAP_FAILED. */
void *moves_new_pages(uint64_t size);

/* Takes over the move's pages, which may be MAP_FAILED, on failure too. */
bool moves_add(struct buffer *moves, struct move move, struct error *error);

/* Makes them with every thread stopped. After a failure, some may have been made. */
bool moves_make(struct buffer *moves, struct error *error);

/* For pages that are filled already, where no other thread runs. */
bool move_into_place(struct move *move);

/* Unmaps the pages that are not in place, and empties the buffer. */
void moves_free(struct buffer *moves);

/*
 * Held to change what is pinned or moved, and throughout a fork. It is never held while waiting for
 * the worker, so unlike the session's lock, a fork can wait for it.
 */
void moves_lock(void);
void moves_unlock(void);
void moves_reset_lock(void);

/* While a fork keeps some pages from the device, nothing may start or finish work that uses them.
 */
void moves_hold_up_work(bool holds);
void moves_await_fork(void);
