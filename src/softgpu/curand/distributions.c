#include "softgpu/curand/distributions.h"

#include <math.h>
#include <string.h>

static bool is_mrg(const struct draw *draw)
{
    return draw->options.type == CURAND_RNG_PSEUDO_MRG32K3A;
}

/* Each lies in (0, 1]. */

static float float_of(uint32_t word)
{
    return (float)word * 0x1p-32f + 0x1p-33f;
}

static double double_of(uint32_t word)
{
    return word * 0x1p-32 + 0x1p-32;
}

static double double_of_53_bits(uint64_t bits)
{
    return (double)bits * 0x1p-53 + 0x1p-54;
}

static double double_of_mrg(uint32_t word)
{
    return word * (1.0 / MRG_MODULUS);
}

static float uniform_float(const struct draw *draw, uint32_t word)
{
    return is_mrg(draw) ? (float)double_of_mrg(word) : float_of(word);
}

static unsigned words_in_double(const struct draw *draw)
{
    return is_mrg(draw) ? 1 : 2;
}

static double uniform_double(const struct draw *draw, const uint32_t *words)
{
    return is_mrg(draw) ? double_of_mrg(words[0])
                        : double_of_53_bits(words[0] ^ (uint64_t)words[1] << 21);
}

/* MRG32k3a's words are stretched, with cuRAND's own rounding of the ratio. */
static uint32_t bits_of(const struct draw *draw, uint32_t word)
{
    return is_mrg(draw) ? (uint32_t)(word * 1.000000048662) : word;
}

void normal_pair(const struct draw *draw, const uint32_t words[2], float pair[2])
{
    const float turn = (float)(2 * M_PI), step = turn * 0x1p-32f;
    float radius = sqrtf(-2 * logf(uniform_float(draw, words[0])));
    float angle =
        is_mrg(draw) ? uniform_float(draw, words[1]) * turn : (float)words[1] * step + step / 2;
    pair[0] = radius * sinf(angle);
    pair[1] = radius * cosf(angle);
}

static void normal_pair_of_doubles(const struct draw *draw, const uint32_t *words, double pair[2])
{
    double radius = sqrt(-2 * log(uniform_double(draw, words)));
    double angle = 2 * M_PI * uniform_double(draw, words + words_in_double(draw));
    pair[0] = radius * sin(angle);
    pair[1] = radius * cos(angle);
}

/* The normal value that this share, of a half at most, lies above. */
static double upper_quantile(double share)
{
    /* Abramowitz and Stegun's 26.2.22 is within 0.003, and Halley's method cubes the error. */
    double t = sqrt(-2 * log(share));
    double x = t - (2.30753 + 0.27061 * t) / (1 + t * (0.99229 + 0.04481 * t));
    for (int i = 0; i < 2; i++) {
        double step = (erfc(x * M_SQRT1_2) / 2 - share) * sqrt(2 * M_PI) * exp(x * x / 2);
        x += step / (1 - x * step / 2);
    }
    return x;
}

/* The upper half is mirrored, so that both tails are as fine. */
static double normal_by_inversion(uint64_t word, unsigned bits)
{
    uint64_t range = UINT64_C(1) << bits;
    bool is_upper = word > range / 2;
    double x = upper_quantile(((double)(is_upper ? range - 1 - word : word) + 0.5) / (double)range);
    return is_upper ? x : -x;
}

static float normal_float_by_inversion(uint32_t word)
{
    bool is_upper = word > 0x80000000;
    float x = (float)upper_quantile(float_of(is_upper ? ~word : word));
    return is_upper ? x : -x;
}

static enum poisson_method choose_method(curandRngType_t type, double lambda)
{
    if (!needs_table(type, POISSON, lambda))
        return BY_NORMAL;
    if (is_quasi(type))
        return has_64_bits(type) || lambda >= 10 ? BY_INVERSION : BY_HISTOGRAM;
    return type == CURAND_RNG_PSEUDO_MTGP32 && lambda >= 32 ? BY_INVERSION : BY_HISTOGRAM;
}

void poisson_prepare(struct draw *draw, struct poisson_table *table)
{
    draw->method = choose_method(draw->options.type, draw->mean);
    draw->table = table;
    if (draw->method == BY_HISTOGRAM)
        poisson_square(table, draw->mean);
    else if (draw->method == BY_INVERSION)
        poisson_accumulate(table, draw->mean);
}

uint32_t poisson_from_normal(const struct draw *draw, double normal)
{
    return (uint32_t)(sqrt(draw->mean) * normal + draw->mean + 0.5);
}

static uint32_t poisson_from_normal_in_floats(const struct draw *draw, float normal)
{
    return (uint32_t)((float)sqrt(draw->mean) * normal + (float)draw->mean + 0.5f);
}

static uint32_t poisson_from_table(const struct draw *draw, double uniform)
{
    const struct poisson_table *table = draw->table;
    uint32_t low = 0, high = table->length - 1;
    if (draw->method == BY_HISTOGRAM) {
        uint32_t column = min_u64((uint32_t)(uniform * table->length), high);
        return table->first + (uniform < table->bounds[column] ? column : table->aliases[column]);
    }
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (uniform <= table->bounds[middle])
            high = middle;
        else
            low = middle + 1;
    }
    return table->first + low;
}

static void store_normal(const struct draw *draw, double normal, void *values, size_t index)
{
    if (value_size(draw->distribution) == sizeof(double)) {
        double value = draw->mean + draw->deviation * normal;
        ((double *)values)[index] = draw->distribution == NORMAL_DOUBLE ? value : exp(value);
    } else {
        float value = (float)draw->mean + (float)draw->deviation * (float)normal;
        ((float *)values)[index] = draw->distribution == NORMAL_FLOAT ? value : expf(value);
    }
}

struct recipe recipe_for(const struct draw *draw)
{
    unsigned words = value_size(draw->distribution) == sizeof(double) ? words_in_double(draw) : 1;
    bool is_pair = is_from_normal(draw->distribution) ||
                   (draw->distribution == POISSON && draw->method == BY_NORMAL);
    return is_pair ? (struct recipe){2 * words, 2} : (struct recipe){words, 1};
}

void convert_words(const struct draw *draw, const uint32_t *words, void *values)
{
    float floats[2];
    double doubles[2];
    uint32_t *integers = values;
    switch (draw->distribution) {
    case BITS_32:
    case BITS_64:
        *integers = bits_of(draw, *words);
        break;
    case UNIFORM_FLOAT:
        *(float *)values = uniform_float(draw, *words);
        break;
    case UNIFORM_DOUBLE:
        *(double *)values = uniform_double(draw, words);
        break;
    case NORMAL_FLOAT:
    case LOG_NORMAL_FLOAT:
        normal_pair(draw, words, floats);
        for (size_t i = 0; i < 2; i++)
            store_normal(draw, floats[i], values, i);
        break;
    case NORMAL_DOUBLE:
    case LOG_NORMAL_DOUBLE:
        normal_pair_of_doubles(draw, words, doubles);
        for (size_t i = 0; i < 2; i++)
            store_normal(draw, doubles[i], values, i);
        break;
    case POISSON:
        if (draw->method != BY_NORMAL) {
            *integers = poisson_from_table(draw, double_of(bits_of(draw, *words)));
            break;
        }
        normal_pair(draw, words, floats);
        for (size_t i = 0; i < 2; i++)
            integers[i] = poisson_from_normal(draw, floats[i]);
        break;
    }
}

void convert_word(const struct draw *draw, uint64_t word, void *value)
{
    bool is_wide = has_64_bits(draw->options.type);
    uint32_t top = is_wide ? word >> 32 : word;
    double uniform = is_wide ? double_of_53_bits(word >> 11) : double_of(top);
    /* cuRAND's MT19937 rounds in ways of its own. */
    bool is_mt19937 = draw->options.type == CURAND_RNG_PSEUDO_MT19937;
    double centred = (top + 0.5) * 0x1p-32;
    switch (draw->distribution) {
    case BITS_32:
        *(uint32_t *)value = top;
        break;
    case BITS_64:
        *(uint64_t *)value = word;
        break;
    case UNIFORM_FLOAT:
        *(float *)value = is_mt19937 ? (float)centred : float_of(top);
        break;
    case UNIFORM_DOUBLE:
        *(double *)value = is_mt19937 ? centred : uniform;
        break;
    case NORMAL_FLOAT:
    case LOG_NORMAL_FLOAT:
        store_normal(draw, normal_float_by_inversion(top), value, 0);
        break;
    case NORMAL_DOUBLE:
    case LOG_NORMAL_DOUBLE:
        /* cuRAND's MTGP32 only widens a float here. */
        if (draw->options.type == CURAND_RNG_PSEUDO_MTGP32 && draw->distribution == NORMAL_DOUBLE)
            store_normal(draw, normal_float_by_inversion(top), value, 0);
        else
            store_normal(draw, normal_by_inversion(is_wide ? word >> 11 : top, is_wide ? 53 : 32),
                         value, 0);
        break;
    case POISSON:
        if (draw->method != BY_NORMAL)
            *(uint32_t *)value = poisson_from_table(draw, uniform);
        else if (is_mt19937)
            *(uint32_t *)value =
                poisson_from_normal_in_floats(draw, normal_float_by_inversion(top));
        else
            *(uint32_t *)value = poisson_from_normal(draw, normal_float_by_inversion(top));
        break;
    }
}
