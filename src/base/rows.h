/*
 * The shape of every copy: rows of bytes, a pitch apart. A plain copy is one row. An offset counts
 * the bytes as if the rows were packed together.
 */
#pragma once

#include "base/util.h"

struct rows {
    uint64_t address, pitch, width, height;
};

static inline struct rows rows_packed(uint64_t address, uint64_t width, uint64_t height)
{
    return (struct rows){address, width, width, height};
}

/* From the first byte to the last. 0 if the rows are empty, overlap, or wrap around. */
uint64_t rows_extent(const struct rows *rows);

/* These need rows whose extent is not 0. */
static inline uint64_t rows_size(const struct rows *rows)
{
    return rows->width * rows->height;
}

/* The largest rectangle of at most limit bytes at an offset: whole rows, or a part of one. */
struct rows rows_piece(const struct rows *rows, uint64_t offset, uint64_t limit);

/* These copy within this process: between rows of one shape, or rows and packed bytes. */
void rows_copy(const struct rows *target, const struct rows *source);
void rows_gather(const struct rows *rows, void *packed);
void rows_scatter(const struct rows *rows, const void *packed);
