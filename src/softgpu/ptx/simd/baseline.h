/* The primitives of vector.h, for any x86-64. */
#pragma once

#include <emmintrin.h>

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

INLINE words load_quads(const uint8_t *base, const uint32_t *offsets, unsigned step)
{
    return *(const unaligned_words *)(base + offsets[0]);
}

INLINE words gather_words(const uint8_t *base, const uint32_t *offsets, unsigned bytes)
{
    words values = {0};
    UNROLLED for (unsigned i = 0; i < WIDTH; i++)
    {
        uint32_t value = 0;
        memcpy(&value, base + offsets[i], bytes);
        values[i] = value;
    }
    return values;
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
