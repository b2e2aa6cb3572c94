/* Puts other pages in the place of a program's own, with the same bytes, losing no write. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct move {
    uint64_t address, size;
    int protection;
    bool is_made;
    uint64_t place; /* in the arena */
    void *pages;    /* the new ones, mapped elsewhere until they are in place. NULL to move back */
    /*
     * Where the program's own mapping waits, emptied, while its pages are in the arena. No other
     * would join its neighbours again, and mremap and the stack's bounds need them joined.
     */
    uint64_t parking;
};

#define FOR_EACH_MOVE(item, moves)                            \
    for (struct move * (item) = (struct move *)(moves)->data; \
         (item) && (uint8_t *)(item) < (moves)->data + (moves)->size; (item)++)

/* Sets the error, and returns false. */
bool moves_lack_memory(struct error *error);

/* Zeroed private pages, or MAP_FAILED. */
void *moves_new_pages(uint64_t size);

/* Addresses for parking, or 0. */
uint64_t moves_new_parking(uint64_t size);

/* A sanitizer's memcpy would object to the neighbours of the program's object. */
void moves_copy(uint64_t target, uint64_t source, uint64_t size);

/* Takes over the move's pages, which may be MAP_FAILED, on failure too. */
bool moves_add(struct buffer *moves, struct move move, struct error *error);

/* Makes them with every thread stopped. After a failure, some may have been made. */
bool moves_make(struct buffer *moves, struct error *error);

/* For pages that are filled already, where no other thread runs. */
bool move_into_place(struct move *move);

/* Unmaps the pages that are not in place, and empties the buffer. */
void moves_free(struct buffer *moves);

/* Held to change what is pinned or moved, and by a fork while it reads that. */
void moves_lock(void);
void moves_unlock(void);

/*
 * One lock, which a fork holds from its first handler to its last. Others wait for it only so long,
 * since they may hold a lock that another library's handler is waiting for.
 */
void moves_begin_fork(void);
bool moves_keep_out_forks(uint64_t patience);
void moves_let_in_forks(void);
void moves_reset_locks(void);
