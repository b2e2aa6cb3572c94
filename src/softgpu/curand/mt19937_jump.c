/*
 * The jump of Haramoto and others: a state N steps on is the sum of those among the next 19,937
 * that the terms of x^N name, once that is reduced by the recurrence's own polynomial.
 */
#include "softgpu/curand/mt19937_jump.h"

#include <pthread.h>
#include <string.h>

#include "base/util.h"

enum {
    DEGREE = 19937,
    MIDDLE = 397,
    DISTANCE_BITS = 2048,
    LIMBS = 2 * (DEGREE / 64 + 2), /* room for a square */
};

/* Over GF(2), with the lowest term first. */
struct polynomial {
    uint64_t limbs[LIMBS];
};

struct terms {
    uint16_t exponents[DEGREE + 1];
    unsigned count;
};

static struct terms jump_terms;

static uint32_t next_word(uint32_t oldest, uint32_t second, uint32_t middle)
{
    uint32_t joined = (oldest & 0x80000000) | (second & 0x7fffffff);
    return middle ^ joined >> 1 ^ (-(joined & 1) & 0x9908b0df);
}

void mt19937_twist(uint32_t state[MT_WORDS])
{
    for (unsigned i = 0; i < MT_WORDS; i++)
        state[i] = next_word(state[i], state[(i + 1) % MT_WORDS], state[(i + MIDDLE) % MT_WORDS]);
}

static bool has_term(const struct polynomial *polynomial, unsigned exponent)
{
    return polynomial->limbs[exponent / 64] >> exponent % 64 & 1;
}

static void add_limb(struct polynomial *sum, uint64_t limb, unsigned shift)
{
    sum->limbs[shift / 64] ^= limb << shift % 64;
    if (shift % 64)
        sum->limbs[shift / 64 + 1] ^= limb >> (64 - shift % 64);
}

static uint64_t limb_from(const struct polynomial *polynomial, unsigned exponent)
{
    const uint64_t *limbs = &polynomial->limbs[exponent / 64];
    return exponent % 64 ? limbs[0] >> exponent % 64 | limbs[1] << (64 - exponent % 64) : limbs[0];
}

/* The lags whose words sum to 0, by Berlekamp and Massey from one bit of some output. */
static struct polynomial find_lags(void)
{
    struct polynomial newest_first = {0}, lags = {{1}}, earlier = lags;
    uint32_t state[MT_WORDS] = {0, 1};
    unsigned length = 0, since = 1;
    for (unsigned n = 0; n < 2 * DEGREE; n++, since++) {
        if (n % MT_WORDS == 0)
            mt19937_twist(state);
        unsigned place = 2 * DEGREE - n;
        add_limb(&newest_first, state[n % MT_WORDS] & 1, place);
        uint64_t discrepancy = 0;
        for (unsigned i = 0; i <= length / 64; i++)
            discrepancy ^= lags.limbs[i] & limb_from(&newest_first, place + 64 * i);
        if (!__builtin_parityll(discrepancy))
            continue;
        struct polynomial before = lags;
        for (unsigned i = 0; i <= length / 64; i++)
            add_limb(&lags, earlier.limbs[i], since + 64 * i);
        if (2 * length <= n) {
            length = n + 1 - length;
            earlier = before;
            since = 0;
        }
    }
    return lags;
}

static void list_terms(const struct polynomial *polynomial, struct terms *terms)
{
    terms->count = 0;
    for (unsigned exponent = 0; exponent <= DEGREE; exponent++)
        if (has_term(polynomial, exponent))
            terms->exponents[terms->count++] = exponent;
}

/* No lag but 0 is under 64, so a whole limb can be cancelled at a time. */
static struct polynomial square(const struct polynomial *root, const struct terms *lags)
{
    struct polynomial result = {0};
    for (unsigned exponent = 0; exponent < DEGREE; exponent++)
        add_limb(&result, has_term(root, exponent), 2 * exponent);
    for (int at = DEGREE + DEGREE / 64 * 64; at >= DEGREE; at -= 64) {
        uint64_t limb = limb_from(&result, at);
        for (unsigned i = 0; limb && i < lags->count; i++)
            add_limb(&result, limb, at - lags->exponents[i]);
    }
    return result;
}

static void find_jump(void)
{
    static struct terms lags;
    struct polynomial polynomial = find_lags();
    list_terms(&polynomial, &lags);
    polynomial = (struct polynomial){{2}};
    for (unsigned i = 0; i < DISTANCE_BITS; i++)
        polynomial = square(&polynomial, &lags);
    list_terms(&polynomial, &jump_terms);
}

void mt19937_jump(uint32_t state[MT_WORDS])
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_jump);

    uint32_t words[DEGREE + MT_WORDS];
    memcpy(words, state, MT_WORDS * sizeof *state);
    for (unsigned i = 0; i < DEGREE; i++)
        words[i + MT_WORDS] = next_word(words[i], words[i + 1], words[i + MIDDLE]);

    /* A strip of the sum stays in registers. */
    typedef uint32_t vector __attribute__((vector_size(16), aligned(4), may_alias));
    enum {
        STRIP = 12
    };
    for (unsigned first = 0; first < MT_WORDS; first += STRIP * 4) {
        vector sums[STRIP] = {0};
        for (unsigned term = 0; term < jump_terms.count; term++) {
            const vector *from = (const vector *)&words[first + jump_terms.exponents[term]];
#pragma GCC unroll 12
            for (unsigned i = 0; i < STRIP; i++)
                sums[i] ^= from[i];
        }
        memcpy(&state[first], sums, sizeof sums);
    }
}
