#include "guest/cuda/pools/pool_pieces.h"

#include <stdlib.h>

#include "guest/core/session.h"

/* The size and then the address. No window is so large that either needs more than 32 bits. */
static uint64_t key_of(uint64_t size, uint64_t address)
{
    return size / PIECE_ALIGNMENT << 32 | (address - session.window) / PIECE_ALIGNMENT;
}

struct piece *shelf_find(const struct shelf *shelf, uint64_t least, uint64_t most)
{
    struct piece *piece =
        (struct piece *)range_map_next(&shelf->by_size, key_of(least, session.window));
    return piece && piece->size <= most ? piece : NULL;
}

struct piece *shelf_first(const struct shelf *shelf)
{
    return list_empty(&shelf->pieces) ? NULL : CONTAINER_OF(shelf->pieces.next, struct piece, link);
}

static void add_to_index(struct piece *piece)
{
    piece->key = (struct range){.start = key_of(piece->size, piece->address), .size = 1};
    range_map_insert(&piece->shelf->by_size, &piece->key);
    piece->shelf->bytes += piece->size;
}

static void remove_from_index(struct piece *piece)
{
    range_map_remove(&piece->shelf->by_size, &piece->key);
    piece->shelf->bytes -= piece->size;
}

static void take_off_shelf(struct piece *piece)
{
    remove_from_index(piece);
    list_remove(&piece->link);
    piece->shelf = NULL;
}

/* For a piece that is in no index. */
static void absorb_neighbours(struct piece *piece, const struct shelf *shelf)
{
    struct piece *before = piece->before, *after = piece->after;
    if (before && before->shelf == shelf) {
        take_off_shelf(before);
        piece->address = before->address;
        piece->size += before->size;
        piece->before = before->before;
        free(before);
    }
    if (after && after->shelf == shelf) {
        take_off_shelf(after);
        piece->size += after->size;
        piece->after = after->after;
        free(after);
    }
    if (piece->before)
        piece->before->after = piece;
    if (piece->after)
        piece->after->before = piece;
}

void shelf_put(struct shelf *shelf, struct piece *piece)
{
    if (piece->shelf)
        take_off_shelf(piece);
    absorb_neighbours(piece, shelf);
    piece->shelf = shelf;
    add_to_index(piece);
    list_init(&piece->link);
    if (!shelf->lists_only_chunks || (!piece->before && !piece->after))
        list_append(&shelf->pieces, &piece->link);
}

static bool is_later(const struct piece *neighbour, const struct piece *piece)
{
    return neighbour && neighbour->shelf == piece->shelf && neighbour->place > piece->place;
}

void shelf_annex(struct shelf *shelf, struct shelf *other)
{
    FOR_EACH (struct piece, piece, &shelf->pieces) {
        remove_from_index(piece);
        absorb_neighbours(piece, other);
        /* The later of two that touch stands for both, and comes further down the list. */
        if (!is_later(piece->before, piece) && !is_later(piece->after, piece))
            absorb_neighbours(piece, shelf);
        add_to_index(piece);
    }
}

struct piece *piece_take(struct piece *piece, uint64_t size)
{
    struct piece *front = size < piece->size ? malloc(sizeof *front) : NULL;
    if (!front) {
        take_off_shelf(piece);
        return piece;
    }
    *front = (struct piece){.before = piece->before,
                            .after = piece,
                            .address = piece->address,
                            .size = size,
                            .pool = piece->pool};
    if (front->before)
        front->before->after = front;
    remove_from_index(piece);
    piece->before = front;
    piece->address += size;
    piece->size -= size;
    add_to_index(piece);
    if (piece->shelf->lists_only_chunks)
        list_remove(&piece->link);
    return front;
}
