/* The primitives of vector.h, for AVX2 with FMA and F16C. */
#pragma once

#include "softgpu/ptx/simd/gather_eight.h"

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

/* Quad n comes from base + offsets[n * step]. */
INLINE words load_quads(const uint8_t *base, const uint32_t *offsets, unsigned step)
{
    return (words)_mm256_loadu2_m128i((const void *)(base + offsets[step]),
                                      (const void *)(base + offsets[0]));
}

INLINE words repeat_quad(const void *quad)
{
    return (words)_mm256_broadcastsi128_si256(_mm_loadu_si128(quad));
}

/* Each lane takes up to four bytes from base + its offset. */
INLINE words gather_words(const uint8_t *base, const uint32_t *offsets, unsigned bytes)
{
    return (words)gather_eight(base, offsets, bytes);
}

/*
 * Each group of lanes has a window of 8 bytes a lane, at base + its start. Each byte of the result
 * is the one that its selector names in the window, or zero if that is 0xff.
 */
#define WINDOW_LANES 4
INLINE words pick_from_windows(const uint8_t *base, const uint32_t *starts, words selectors)
{
    __m256i first = _mm256_adds_epu8((__m256i)selectors, _mm256_set1_epi8(0x70));
    __m256i second = _mm256_sub_epi8((__m256i)selectors, _mm256_set1_epi8(16));
    return (words)_mm256_shuffle_epi8((__m256i)load_quads(base, starts, 1), first) |
           (words)_mm256_shuffle_epi8((__m256i)load_quads(base + 16, starts, 1), second);
}

/* Byte n of each quad comes from the place in it that byte n of places names. */
AVX2_BINARY(shuffle_bytes, _mm256_shuffle_epi8)

/* a's bytes where the mask's have their top bit set, else b's. */
INLINE words choose_bytes(words mask, words a, words b)
{
    return (words)_mm256_blendv_epi8((__m256i)b, (__m256i)a, (__m256i)mask);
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
