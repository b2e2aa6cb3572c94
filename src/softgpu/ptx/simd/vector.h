/*
 * The vectors that this folder's handlers are written in. The folder is built once for baseline
 * x86-64 and once for AVX2, and everything that differs between the two is here.
 */
#pragma once

#include <math.h>

#include "softgpu/ptx/run/machine.h"

#ifdef __AVX2__
#include <immintrin.h>
#define TABLE(name) name##_avx2
enum {
    WIDTH = 8
};
#else
#include <emmintrin.h>
#define TABLE(name) name##_baseline
enum {
    WIDTH = 4
};
#endif

enum {
    PARTS = WARP_SIZE / WIDTH,
    QUADS = WIDTH / 4
};

typedef uint32_t words __attribute__((vector_size(WIDTH * 4)));
typedef int32_t ints __attribute__((vector_size(WIDTH * 4)));
typedef float floats __attribute__((vector_size(WIDTH * 4)));
typedef uint32_t unaligned_words __attribute__((vector_size(WIDTH * 4), aligned(1)));

#define INLINE static inline __attribute__((always_inline))
#define VECTORS(index) ((words *)ROW(index))
#define FOR_EACH_PART(i) _Pragma("GCC unroll 4") for (unsigned(i) = 0; (i) < PARTS; (i)++)
#define UNROLLED _Pragma("GCC unroll 8")

/* A handler whose results are expressions of its sources, a to d. Rows may be shared. */
#define SOURCE(name, index) words(name) __attribute__((unused)) = rows_[index][i]
#define LANEWISE_WITH(name, results, first, second)                                                \
    HANDLER(name)                                                                                  \
    {                                                                                              \
        words *rows_[] = {VECTORS(0), VECTORS(1), VECTORS(2), VECTORS(3), VECTORS(4), VECTORS(5)}; \
        uint32_t immediate __attribute__((unused)) = op->immediate;                                \
        FOR_EACH_PART (i) {                                                                        \
            SOURCE(a, (results));                                                                  \
            SOURCE(b, (results) + 1);                                                              \
            SOURCE(c, (results) + 2);                                                              \
            SOURCE(d, (results) + 3);                                                              \
            words low = (words)(first), high = (words)(second);                                    \
            rows_[0][i] = low;                                                                     \
            if ((results) == 2)                                                                    \
                rows_[1][i] = high;                                                                \
        }                                                                                          \
        return NEXT;                                                                               \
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

#ifdef __AVX2__

#define IN_QUADS(a, b, p, q, r, s) \
    ((words)_mm256_shuffle_ps((__m256)(a), (__m256)(b), _MM_SHUFFLE(s, r, q, p)))
#define AVX2_BINARY(name, intrinsic)                     \
    INLINE words name(words a, words b)                  \
    {                                                    \
        return (words)intrinsic((__m256i)a, (__m256i)b); \
    }

/* As in PTX, a shift past the width leaves nothing but the sign. */
AVX2_BINARY(shift_left, _mm256_sllv_epi32)
AVX2_BINARY(shift_right, _mm256_srlv_epi32)
AVX2_BINARY(shift_right_signed, _mm256_srav_epi32)
AVX2_BINARY(least, _mm256_min_epu32)
AVX2_BINARY(greatest, _mm256_max_epu32)
AVX2_BINARY(least_signed, _mm256_min_epi32)
AVX2_BINARY(greatest_signed, _mm256_max_epi32)
AVX2_BINARY(multiply_even, _mm256_mul_epu32)
AVX2_BINARY(dot_halves, _mm256_madd_epi16)
AVX2_BINARY(interleave_low, _mm256_unpacklo_epi32)
AVX2_BINARY(interleave_high, _mm256_unpackhi_epi32)

INLINE words lane_numbers(unsigned part)
{
    return (words){0, 1, 2, 3, 4, 5, 6, 7} + part * WIDTH;
}

INLINE uint32_t sign_bits(words a)
{
    return _mm256_movemask_ps((__m256)a);
}

INLINE bool is_zero(words a)
{
    return _mm256_testz_si256((__m256i)a, (__m256i)a);
}

/* Each lane takes lane number ^ mask, where mask is below the width. */
INLINE words swap_lanes(words a, unsigned mask)
{
    return (words)_mm256_permutevar8x32_epi32((__m256i)a, (__m256i)(lane_numbers(0) ^ mask));
}

/* Each quad comes from, or goes to, its own address. */
INLINE words load_quads(const void *first, const void *second)
{
    return (words)_mm256_loadu2_m128i(second, first);
}

INLINE words repeat_quad(const void *quad)
{
    return (words)_mm256_broadcastsi128_si256(_mm_loadu_si128(quad));
}

/* Broadcasts and blends beat both insertions and the gather instruction. */
INLINE words gather_words(const uint8_t *base, const uint32_t *offsets)
{
    __m256 v[WIDTH];
    UNROLLED for (unsigned i = 0; i < WIDTH; i++) v[i] =
        _mm256_castsi256_ps(_mm256_broadcastd_epi32(_mm_loadu_si32(base + offsets[i])));
    __m256 low =
        _mm256_blend_ps(_mm256_blend_ps(v[0], v[1], 0x02), _mm256_blend_ps(v[2], v[3], 0x08), 0x0c);
    __m256 high =
        _mm256_blend_ps(_mm256_blend_ps(v[4], v[5], 0x20), _mm256_blend_ps(v[6], v[7], 0x80), 0xc0);
    return (words)_mm256_blend_ps(low, high, 0xf0);
}

/* Words 0, 2, 4... and 1, 3, 5... of a followed by b. */
INLINE words even_words(words a, words b)
{
    return (words)_mm256_permute4x64_epi64((__m256i)IN_QUADS(a, b, 0, 2, 0, 2), 0xd8);
}

INLINE words odd_words(words a, words b)
{
    return (words)_mm256_permute4x64_epi64((__m256i)IN_QUADS(a, b, 1, 3, 1, 3), 0xd8);
}

INLINE floats fused(floats a, floats b, floats c)
{
    return _mm256_fmadd_ps(a, b, c);
}

/* For products that are exact, so that fusing changes nothing. */
#define add_exact_product fused

INLINE floats square_root(floats a)
{
    return _mm256_sqrt_ps(a);
}

INLINE words truncate_to_int(floats a)
{
    return (words)_mm256_cvttps_epi32(a);
}

/* From a low half, and to a zero-extended one. NaNs stay NaNs, of any payload. */
INLINE floats widen_half(words a)
{
    a &= 0xffff;
    return _mm256_cvtph_ps(_mm_packus_epi32(_mm256_castsi256_si128((__m256i)a),
                                            _mm256_extracti128_si256((__m256i)a, 1)));
}

INLINE words narrow_to_half(floats a)
{
    return (words)_mm256_cvtepu16_epi32(_mm256_cvtps_ph(a, _MM_FROUND_TO_NEAREST_INT));
}

/* From and to f16x2, in an order that only the other of these two understands. */
INLINE void widen_pairs(const words *pairs, floats wide[2])
{
    wide[0] = _mm256_cvtph_ps(((const __m128i *)pairs)[0]);
    wide[1] = _mm256_cvtph_ps(((const __m128i *)pairs)[1]);
}

INLINE words narrow_to_pairs(floats first, floats second)
{
    return (words)_mm256_set_m128i(_mm256_cvtps_ph(second, _MM_FROUND_TO_NEAREST_INT),
                                   _mm256_cvtps_ph(first, _MM_FROUND_TO_NEAREST_INT));
}

#else

#define IN_QUADS(a, b, p, q, r, s) \
    ((words)_mm_shuffle_ps((__m128)(a), (__m128)(b), _MM_SHUFFLE(s, r, q, p)))
#define BASELINE_BINARY(name, value)    \
    INLINE words name(words a, words b) \
    {                                   \
        return (words)(value);          \
    }

BASELINE_BINARY(shift_left, (a << (b & 31)) & (words)(b < 32))
BASELINE_BINARY(shift_right, (a >> (b & 31)) & (words)(b < 32))
BASELINE_BINARY(shift_right_signed, (ints)a >> (ints)((b | (words)(b > 31)) & 31))
BASELINE_BINARY(least, choose((words)(a < b), a, b))
BASELINE_BINARY(greatest, choose((words)(a < b), b, a))
BASELINE_BINARY(least_signed, choose((words)((ints)a < (ints)b), a, b))
BASELINE_BINARY(greatest_signed, choose((words)((ints)a < (ints)b), b, a))
BASELINE_BINARY(multiply_even, _mm_mul_epu32((__m128i)a, (__m128i)b))
BASELINE_BINARY(dot_halves, _mm_madd_epi16((__m128i)a, (__m128i)b))
BASELINE_BINARY(interleave_low, _mm_unpacklo_epi32((__m128i)a, (__m128i)b))
BASELINE_BINARY(interleave_high, _mm_unpackhi_epi32((__m128i)a, (__m128i)b))
BASELINE_BINARY(even_words, IN_QUADS(a, b, 0, 2, 0, 2))
BASELINE_BINARY(odd_words, IN_QUADS(a, b, 1, 3, 1, 3))

INLINE words lane_numbers(unsigned part)
{
    return (words){0, 1, 2, 3} + part * WIDTH;
}

INLINE uint32_t sign_bits(words a)
{
    return _mm_movemask_ps((__m128)a);
}

INLINE bool is_zero(words a)
{
    return !sign_bits((words)(a != 0));
}

INLINE words swap_lanes(words a, unsigned mask)
{
    return (words){a[mask], a[mask ^ 1], a[mask ^ 2], a[mask ^ 3]};
}

INLINE words load_quads(const void *first, const void *second)
{
    return *(const unaligned_words *)first;
}

INLINE words repeat_quad(const void *quad)
{
    return *(const unaligned_words *)quad;
}

INLINE floats fused(floats a, floats b, floats c)
{
    return (floats){fmaf(a[0], b[0], c[0]), fmaf(a[1], b[1], c[1]), fmaf(a[2], b[2], c[2]),
                    fmaf(a[3], b[3], c[3])};
}

INLINE floats add_exact_product(floats a, floats b, floats c)
{
    return a * b + c;
}

INLINE floats square_root(floats a)
{
    return _mm_sqrt_ps(a);
}

INLINE words truncate_to_int(floats a)
{
    return (words)_mm_cvttps_epi32(a);
}

INLINE floats widen_half(words a)
{
    words size = a & 0x7fff;
    words normal =
        (size << 13) + choose((words)(size >= 0x7c00), splat(224 << 23), splat(112 << 23));
    floats subnormal = __builtin_convertvector((ints)size, floats) * 0x1p-24F;
    return (floats)(choose((words)(size < 0x400), (words)subnormal, normal) | (a & 0x8000) << 16);
}

INLINE words narrow_to_half(floats a)
{
    words size = (words)a & INT32_MAX;
    words normal = least((size - (112 << 23) + 0xfff + (size >> 13 & 1)) >> 13, splat(0x7c00));
    /* Beside one half, a float's last place is an f16's smallest step. */
    words subnormal = (words)((floats)size + 0.5F) - 0x3f000000;
    words half =
        choose((words)(size < 113 << 23), subnormal, normal) | ((words)(size > 0x7f800000) & 0x3ff);
    return half | ((words)a >> 16 & 0x8000);
}

INLINE void widen_pairs(const words *pairs, floats wide[2])
{
    wide[0] = widen_half(*pairs & 0xffff);
    wide[1] = widen_half(*pairs >> 16);
}

INLINE words narrow_to_pairs(floats first, floats second)
{
    return narrow_to_half(first) | narrow_to_half(second) << 16;
}

#endif

/* Every NaN becomes PTX's one, whatever the CPU made of its sources. */
INLINE floats canonical(floats a)
{
    words nan = (words)(a != a); /* NOLINT(misc-redundant-expression) */
    return (floats)(((words)a | nan) ^ (nan << 31));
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
