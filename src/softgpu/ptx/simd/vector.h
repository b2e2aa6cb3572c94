/*
 * The vectors that this folder's handlers are written in. The folder is built once for each kind
 * of CPU, and a header for each has the same primitives, which avx2.h describes.
 */
#pragma once

#include <math.h>

#include "softgpu/ptx/run/machine.h"

#if defined __AVX512F__
#define TABLE(name) name##_avx512
#define WIDTH 16
#define PRIMITIVES "softgpu/ptx/simd/avx512.h"
#elif defined __AVX2__
#define TABLE(name) name##_avx2
#define WIDTH 8
#define PRIMITIVES "softgpu/ptx/simd/avx2.h"
#else
#define TABLE(name) name##_baseline
#define WIDTH 4
#define PRIMITIVES "softgpu/ptx/simd/baseline.h"
#endif

enum {
    PARTS = WARP_SIZE / WIDTH,
    QUADS = WIDTH / 4
};

typedef uint32_t words __attribute__((vector_size(WIDTH * 4)));
typedef int32_t ints __attribute__((vector_size(WIDTH * 4)));
typedef float floats __attribute__((vector_size(WIDTH * 4)));
typedef uint64_t longs __attribute__((vector_size(WIDTH * 4)));
typedef uint32_t unaligned_words __attribute__((vector_size(WIDTH * 4), aligned(1)));

#define INLINE static inline __attribute__((always_inline))
#define VECTORS(index) ((words *)ROW(index))
#define FOR_EACH_PART(i) _Pragma("GCC unroll 4") for (unsigned(i) = 0; (i) < PARTS; (i)++)
#define UNROLLED _Pragma("GCC unroll 8")

/* A handler whose results are expressions of its sources, a to e. Rows may be shared. */
#define SOURCE(name, index) words(name) __attribute__((unused)) = rows_[index][i]
#define LANEWISE_WITH(name, results, first, second)                       \
    HANDLER(name)                                                         \
    {                                                                     \
        words *rows_[] = {VECTORS(0), VECTORS(1), VECTORS(2), VECTORS(3), \
                          VECTORS(4), VECTORS(5), VECTORS(6)};            \
        uint32_t immediate __attribute__((unused)) = op->immediate;       \
        uint32_t variant __attribute__((unused)) = op->variant;           \
        FOR_EACH_PART (i) {                                               \
            SOURCE(a, (results));                                         \
            SOURCE(b, (results) + 1);                                     \
            SOURCE(c, (results) + 2);                                     \
            SOURCE(d, (results) + 3);                                     \
            SOURCE(e, (results) + 4);                                     \
            words low = (words)(first), high = (words)(second);           \
            rows_[0][i] = low;                                            \
            if ((results) == 2)                                           \
                rows_[1][i] = high;                                       \
        }                                                                 \
        return NEXT;                                                      \
    }
#define LANEWISE(name, value) LANEWISE_WITH(name, 1, value, low)
#define LANEWISE_PAIR(name, first, second) LANEWISE_WITH(name, 2, first, second)

INLINE words splat(uint32_t value)
{
    return (words){0} + value;
}

INLINE words choose(words mask, words a, words b)
{
    return (a & mask) | (b & ~mask);
}

#include PRIMITIVES

/* Every NaN becomes PTX's one, whatever the CPU made of its sources. */
INLINE floats canonical(floats a)
{
#if WIDTH == 16
    return (floats)_mm512_mask_mov_epi32((__m512i)a, _mm512_cmp_ps_mask(a, a, _CMP_UNORD_Q),
                                         (__m512i)splat(INT32_MAX));
#else
    words nan = (words)(a != a); /* NOLINT(misc-redundant-expression) */
    return (floats)(((words)a | nan) ^ (nan << 31));
#endif
}

/* All ones in the lanes of this part that the mask names. */
INLINE words expand_mask(uint32_t lanes, unsigned part)
{
    words bits = shift_left(splat(1), lane_numbers(part));
    return (words)((splat(lanes) & bits) == bits);
}

/* Within each quad, four vectors become the rows of their transpose. */
INLINE void transpose_quads(words v[4])
{
    words p = interleave_low(v[0], v[1]), q = interleave_high(v[0], v[1]);
    words r = interleave_low(v[2], v[3]), s = interleave_high(v[2], v[3]);
    v[0] = IN_QUADS(p, r, 0, 1, 0, 1);
    v[1] = IN_QUADS(p, r, 2, 3, 2, 3);
    v[2] = IN_QUADS(q, s, 0, 1, 0, 1);
    v[3] = IN_QUADS(q, s, 2, 3, 2, 3);
}

/* Bytes 0 and 2, or 1 and 3, as two 16-bit numbers. */
INLINE words widen_bytes(words a, bool odd, bool is_signed)
{
    typedef int16_t shorts __attribute__((vector_size(WIDTH * 4)));
    if (!is_signed)
        return (odd ? a >> 8 : a) & 0x00ff00ff;
    return (words)((shorts)(odd ? a : a << 8) >> 8);
}
