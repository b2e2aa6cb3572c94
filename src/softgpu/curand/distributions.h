/* Turns a generator's words into values of a draw's distribution. Each stores at "values". */
#pragma once

#include "api/curand/poisson.h"
#include "softgpu/curand/engine.h"

#define MRG_MODULUS UINT32_C(4294967087)

enum {

    MOST_RECIPE_WORDS = 4,
};

/* How many words give how many values, where normal values come from the Box-Muller transform. */
struct recipe {
    unsigned words, values;
};

/* Sets the draw's method, and fills the table if it needs one. */
void poisson_prepare(struct draw *draw, struct poisson_table *table);

struct recipe recipe_for(const struct draw *draw);

/* MRG32k3a's words run from 1 to its modulus. */
void convert_words(const struct draw *draw, const uint32_t *words, void *values);

/* One value from one word, which has 64 bits if the generator has. */
void convert_word(const struct draw *draw, uint64_t word, void *value);

/* The two steps of a Poisson value by a normal one, for generators that keep the spare. */
void normal_pair(const struct draw *draw, const uint32_t words[2], float pair[2]);
uint32_t poisson_from_normal(const struct draw *draw, double normal);
