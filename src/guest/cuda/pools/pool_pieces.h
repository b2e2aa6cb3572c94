/*
 * A pool takes memory from the worker in chunks, and cuts them into pieces. A piece that the
 * program does not hold lies on a shelf, where it is joined with its neighbours on the same shelf.
 */
#pragma once

#include "base/list.h"
#include "base/range_map.h"

/* Of each piece's address and size, as NVIDIA's driver aligns its own. */
enum {
    PIECE_ALIGNMENT = 512
};

/* It owns its pieces. */
struct shelf {
    struct range_map by_size;
    struct list pieces; /* by place */
    uint64_t bytes;
    bool lists_only_chunks; /* leaves a part of a chunk out of that list */
};

struct piece {
    struct range key;
    struct list link;
    struct shelf *shelf;          /* NULL while the program holds it */
    struct piece *before, *after; /* in its chunk */
    uint64_t address, size;
    uint64_t place; /* of its latest free, or of a wait for that; see order.h */

    struct pool *pool;
    const void *stream;      /* in which it was allocated */
    struct context *context; /* only of a plain allocation that is freed in stream order */
};

/* The smallest piece within these sizes, or NULL. */
struct piece *shelf_find(const struct shelf *shelf, uint64_t least, uint64_t most);

/* The first of the list, or NULL. */
struct piece *shelf_first(const struct shelf *shelf);

/* The piece comes from any shelf or none, and its place must be the latest. */
void shelf_put(struct shelf *shelf, struct piece *piece);

/* Grows each piece by its neighbours on the other shelf. */
void shelf_annex(struct shelf *shelf, struct shelf *other);

/* Takes this much of the piece off its shelf, or all of it if there is no memory to divide it. */
struct piece *piece_take(struct piece *piece, uint64_t size);
