/* Sobol's points in Gray code order, one dimension after another, and their tables. */
#include <pthread.h>
#include <stdio.h>

#include "softgpu/curand/distributions.h"
#include "softgpu/curand/sobol_tables.h"

curandStatus_t sobol_refuse(void)
{
    fputs("vgpu: this software device lacks the tables of cuRAND's Sobol generators, which are "
          "NVIDIA's. Build vgpu from its source to have them.\n",
          stderr);
    return CURAND_STATUS_ARCH_MISMATCH;
}

static void advance(struct cursor *cursor, const struct draw *draw)
{
    cursor->offset += draw->count / draw->options.dimensions;
}

static void fill(void *state, const struct draw *draw, uint8_t *values)
{
    (void)state;
    curandRngType_t type = draw->options.type;
    bool is_scrambled =
        type == CURAND_RNG_QUASI_SCRAMBLED_SOBOL32 || type == CURAND_RNG_QUASI_SCRAMBLED_SOBOL64;
    unsigned unused_bits = has_64_bits(type) ? 0 : 32;
    uint64_t last_index = UINT64_MAX >> unused_bits, top_bit = last_index ^ last_index >> 1;
    uint64_t points = draw->count / draw->options.dimensions;
    size_t size = value_size(draw->distribution);
    for (unsigned dimension = 0; dimension < draw->options.dimensions; dimension++) {
        const unsigned long long *directions =
            is_scrambled ? sobol_tables->scrambled[dimension] : sobol_tables->plain[dimension];
        uint64_t index = draw->cursor.offset & last_index;
        uint64_t word = is_scrambled ? sobol_tables->constants[dimension] : 0;
        for (uint64_t gray = index ^ index >> 1; gray; gray &= gray - 1)
            word ^= directions[__builtin_ctzll(gray)];
        for (uint64_t i = 0; i < points; i++, values += size) {
            convert_word(draw, word >> unused_bits, values);
            word ^= directions[__builtin_ctzll(++index | top_bit)];
        }
    }
}

const struct engine sobol_engine = {.advance = advance, .fill = fill};

static struct {
    curandDirectionVectors32_t plain[MOST_DIMENSIONS], scrambled[MOST_DIMENSIONS];
    unsigned constants[MOST_DIMENSIONS];
} narrow;

static void fill_narrow(void)
{
    for (size_t i = 0; i < MOST_DIMENSIONS; i++) {
        narrow.constants[i] = sobol_tables->constants[i] >> 32;
        for (size_t bit = 0; bit < COUNT_OF(narrow.plain[i]); bit++) {
            narrow.plain[i][bit] = sobol_tables->plain[i][bit] >> 32;
            narrow.scrambled[i][bit] = sobol_tables->scrambled[i][bit] >> 32;
        }
    }
}

static void need_narrow(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_narrow);
}

curandStatus_t curandGetDirectionVectors32(curandDirectionVectors32_t *vectors[],
                                           curandDirectionVectorSet_t set)
{
    bool is_plain = set == CURAND_DIRECTION_VECTORS_32_JOEKUO6;
    if (!is_plain && set != CURAND_SCRAMBLED_DIRECTION_VECTORS_32_JOEKUO6)
        return CURAND_STATUS_OUT_OF_RANGE;
    if (!sobol_tables)
        return sobol_refuse();
    need_narrow();
    *vectors = is_plain ? narrow.plain : narrow.scrambled;
    return CURAND_STATUS_SUCCESS;
}

curandStatus_t curandGetDirectionVectors64(curandDirectionVectors64_t *vectors[],
                                           curandDirectionVectorSet_t set)
{
    bool is_plain = set == CURAND_DIRECTION_VECTORS_64_JOEKUO6;
    if (!is_plain && set != CURAND_SCRAMBLED_DIRECTION_VECTORS_64_JOEKUO6)
        return CURAND_STATUS_OUT_OF_RANGE;
    if (!sobol_tables)
        return sobol_refuse();
    *vectors = is_plain ? sobol_tables->plain : sobol_tables->scrambled;
    return CURAND_STATUS_SUCCESS;
}

curandStatus_t curandGetScrambleConstants32(unsigned **constants)
{
    if (!sobol_tables)
        return sobol_refuse();
    need_narrow();
    *constants = narrow.constants;
    return CURAND_STATUS_SUCCESS;
}

curandStatus_t curandGetScrambleConstants64(unsigned long long **constants)
{
    if (!sobol_tables)
        return sobol_refuse();
    *constants = sobol_tables->constants;
    return CURAND_STATUS_SUCCESS;
}
