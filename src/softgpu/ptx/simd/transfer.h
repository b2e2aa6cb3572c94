/* Moves data between an operation's rows and memory that has been checked. */
#pragma once

#include "softgpu/ptx/simd/vector.h"

/* These finish a handler: they move each lane's bytes at base + its offset, and go on. */
typedef const struct op *gather_function(const struct op *op, uint8_t *rows, struct warp *warp,
                                         const uint8_t *base, const uint32_t *offsets);
typedef const struct op *scatter_function(const struct op *op, uint8_t *rows, struct warp *warp,
                                          uint8_t *base, const uint32_t *offsets, uint32_t lanes);
gather_function TABLE(gather1), TABLE(gather2), TABLE(gather4), TABLE(gather8), TABLE(gather16);
scatter_function TABLE(scatter1), TABLE(scatter2), TABLE(scatter4), TABLE(scatter8),
    TABLE(scatter16);

INLINE gather_function *gatherer(unsigned bytes)
{
    return bytes == 1   ? TABLE(gather1)
           : bytes == 2 ? TABLE(gather2)
           : bytes == 4 ? TABLE(gather4)
           : bytes == 8 ? TABLE(gather8)
                        : TABLE(gather16);
}

INLINE scatter_function *scatterer(unsigned bytes)
{
    return bytes == 1   ? TABLE(scatter1)
           : bytes == 2 ? TABLE(scatter2)
           : bytes == 4 ? TABLE(scatter4)
           : bytes == 8 ? TABLE(scatter8)
                        : TABLE(scatter16);
}

INLINE uint32_t lane_word(const words *row, unsigned lane)
{
    return ((const uint32_t *)row)[lane];
}

/* In a run, each lane's bytes follow those of the lane before. */
INLINE void load_run4(const struct op *op, uint8_t *rows, const unaligned_words *run)
{
    words *result = VECTORS(0);
    FOR_EACH_PART (i)
        result[i] = run[i];
}

INLINE void load_run8(const struct op *op, uint8_t *rows, const unaligned_words *run)
{
    words *low = VECTORS(0), *high = VECTORS(1);
    FOR_EACH_PART (i) {
        words first = run[2 * i], second = run[2 * i + 1];
        low[i] = even_words(first, second);
        high[i] = odd_words(first, second);
    }
}

INLINE void store_run4(const struct op *op, const uint8_t *rows, unaligned_words *run)
{
    const words *data = VECTORS(2);
    FOR_EACH_PART (i)
        run[i] = data[i];
}
