/* The gather that AVX2 and AVX-512 share. */
#pragma once

#include <immintrin.h>

/* Broadcasts and blends beat both insertions and the gather instruction. */
INLINE __m256i gather_eight(const uint8_t *base, const uint32_t *offsets, unsigned bytes)
{
    __m256i v[8];
    UNROLLED for (unsigned i = 0; i < 8; i++)
    {
        const uint8_t *place = base + offsets[i];
        v[i] = bytes == 4   ? _mm256_broadcastd_epi32(_mm_loadu_si32(place))
               : bytes == 2 ? _mm256_set1_epi16(*(const int16_t *)place)
                            : _mm256_set1_epi8((char)*place);
    }
    __m256i low = _mm256_blend_epi32(_mm256_blend_epi32(v[0], v[1], 0x02),
                                     _mm256_blend_epi32(v[2], v[3], 0x08), 0x0c);
    __m256i high = _mm256_blend_epi32(_mm256_blend_epi32(v[4], v[5], 0x20),
                                      _mm256_blend_epi32(v[6], v[7], 0x80), 0xc0);
    __m256i all = _mm256_blend_epi32(low, high, 0xf0);
    return bytes == 4 ? all : _mm256_srli_epi32(all, 32 - 8 * (int)bytes);
}
