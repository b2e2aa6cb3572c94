#include "base/rows.h"

#include <string.h>

uint64_t rows_extent(const struct rows *rows)
{
    uint64_t extent, end;
    if (!rows->width || !rows->height || (rows->height > 1 && rows->pitch < rows->width) ||
        __builtin_mul_overflow(rows->pitch, rows->height - 1, &extent) ||
        __builtin_add_overflow(extent, rows->width, &extent) ||
        __builtin_add_overflow(rows->address, extent, &end))
        return 0;
    return extent;
}

struct rows rows_piece(const struct rows *rows, uint64_t offset, uint64_t limit)
{
    uint64_t row = offset / rows->width, column = offset % rows->width;
    uint64_t address = rows->address + row * rows->pitch + column;
    if (column || rows->width > limit)
        return rows_packed(address, min_u64(rows->width - column, limit), 1);
    uint64_t height = min_u64(rows->height - row, limit / rows->width);
    return (struct rows){address, rows->pitch, rows->width, height};
}

void rows_copy(const struct rows *target, const struct rows *source)
{
    for (uint64_t row = 0; row < source->height; row++)
        memmove((void *)(target->address + row * target->pitch),
                (const void *)(source->address + row * source->pitch), source->width);
}

void rows_gather(const struct rows *rows, void *packed)
{
    struct rows target = rows_packed((uintptr_t)packed, rows->width, rows->height);
    rows_copy(&target, rows);
}

void rows_scatter(const struct rows *rows, const void *packed)
{
    struct rows source = rows_packed((uintptr_t)packed, rows->width, rows->height);
    rows_copy(rows, &source);
}
