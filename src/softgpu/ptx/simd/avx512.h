/* The primitives of vector.h, for AVX-512 with BW, DQ, VL, VBMI and VNNI. */
#pragma once

#include "softgpu/ptx/simd/gather_eight.h"

#define IN_QUADS(a, b, p, q, r, s) \
    ((words)_mm512_shuffle_ps((__m512)(a), (__m512)(b), _MM_SHUFFLE(s, r, q, p)))
#define AVX512_BINARY(name, intrinsic)                   \
    INLINE words name(words a, words b)                  \
    {                                                    \
        return (words)intrinsic((__m512i)a, (__m512i)b); \
    }

AVX512_BINARY(shift_left, _mm512_sllv_epi32)
AVX512_BINARY(shift_right, _mm512_srlv_epi32)
AVX512_BINARY(shift_right_signed, _mm512_srav_epi32)
AVX512_BINARY(least, _mm512_min_epu32)
AVX512_BINARY(greatest, _mm512_max_epu32)
AVX512_BINARY(least_signed, _mm512_min_epi32)
AVX512_BINARY(greatest_signed, _mm512_max_epi32)
AVX512_BINARY(multiply_even, _mm512_mul_epu32)
AVX512_BINARY(dot_halves, _mm512_madd_epi16)
AVX512_BINARY(interleave_low, _mm512_unpacklo_epi32)
AVX512_BINARY(interleave_high, _mm512_unpackhi_epi32)
AVX512_BINARY(shuffle_bytes, _mm512_shuffle_epi8)

INLINE words lane_numbers(unsigned part)
{
    return (words){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} + part * WIDTH;
}

INLINE uint32_t sign_bits(words a)
{
    return _mm512_movepi32_mask((__m512i)a);
}

INLINE bool is_zero(words a)
{
    return !_mm512_test_epi32_mask((__m512i)a, (__m512i)a);
}

INLINE words swap_lanes(words a, unsigned mask)
{
    return (words)_mm512_permutexvar_epi32((__m512i)(lane_numbers(0) ^ mask), (__m512i)a);
}

/* Each lane takes the word that its place names, modulo 32, in a followed by b. */
INLINE words pick_words(words a, words b, words places)
{
    return (words)_mm512_permutex2var_epi32((__m512i)a, (__m512i)places, (__m512i)b);
}

INLINE words join(__m256i low, __m256i high)
{
    return (words)_mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1);
}

INLINE words load_quads(const uint8_t *base, const uint32_t *offsets, unsigned step)
{
    __m512i quads = _mm512_castsi128_si512(_mm_loadu_si128((const void *)(base + offsets[0])));
    quads = _mm512_inserti32x4(quads, _mm_loadu_si128((const void *)(base + offsets[step])), 1);
    quads = _mm512_inserti32x4(quads, _mm_loadu_si128((const void *)(base + offsets[2 * step])), 2);
    return (words)_mm512_inserti32x4(quads,
                                     _mm_loadu_si128((const void *)(base + offsets[3 * step])), 3);
}

INLINE words repeat_quad(const void *quad)
{
    return (words)_mm512_broadcast_i32x4(_mm_loadu_si128(quad));
}

INLINE words gather_words(const uint8_t *base, const uint32_t *offsets, unsigned bytes)
{
    return join(gather_eight(base, offsets, bytes), gather_eight(base, offsets + 8, bytes));
}

#define WINDOW_LANES 8
INLINE words pick_from_windows(const uint8_t *base, const uint32_t *starts, words selectors)
{
    words second = (words)(lane_numbers(0) >= WINDOW_LANES) & 0x40404040;
    return (words)_mm512_maskz_permutex2var_epi8(
        _mm512_testn_epi8_mask((__m512i)selectors, _mm512_set1_epi8(0x40)),
        _mm512_loadu_si512(base + starts[0]), (__m512i)(selectors | second),
        _mm512_loadu_si512(base + starts[1]));
}

INLINE words choose_bytes(words mask, words a, words b)
{
    return (words)_mm512_mask_mov_epi8((__m512i)b, _mm512_movepi8_mask((__m512i)mask), (__m512i)a);
}

INLINE words even_words(words a, words b)
{
    return pick_words(a, b, lane_numbers(0) * 2);
}

INLINE words odd_words(words a, words b)
{
    return pick_words(a, b, lane_numbers(0) * 2 + 1);
}

INLINE floats fused(floats a, floats b, floats c)
{
    return _mm512_fmadd_ps(a, b, c);
}

#define add_exact_product fused

INLINE floats square_root(floats a)
{
    return _mm512_sqrt_ps(a);
}

INLINE words truncate_to_int(floats a)
{
    return (words)_mm512_cvttps_epi32(a);
}

/* Adds the four products of a's unsigned bytes and b's signed ones. */
INLINE words add_byte_products(words sum, words a, words b)
{
    return (words)_mm512_dpbusd_epi32((__m512i)sum, (__m512i)a, (__m512i)b);
}

INLINE floats widen_half(words a)
{
    return _mm512_cvtph_ps(_mm512_cvtepi32_epi16((__m512i)a));
}

INLINE words narrow_to_half(floats a)
{
    return (words)_mm512_cvtepu16_epi32(_mm512_cvtps_ph(a, _MM_FROUND_TO_NEAREST_INT));
}

INLINE void widen_pairs(const words *pairs, floats wide[2])
{
    wide[0] = _mm512_cvtph_ps(((const __m256i *)pairs)[0]);
    wide[1] = _mm512_cvtph_ps(((const __m256i *)pairs)[1]);
}

INLINE words narrow_to_pairs(floats first, floats second)
{
    return join(_mm512_cvtps_ph(first, _MM_FROUND_TO_NEAREST_INT),
                _mm512_cvtps_ph(second, _MM_FROUND_TO_NEAREST_INT));
}
