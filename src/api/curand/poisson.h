/*
 * Tables of a Poisson distribution, which give the values that NVIDIA's do. The guest makes them
 * too, and it has no libm.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    LONGEST_POISSON_TABLE = 8192 /* enough for any lambda that needs a table */
};

/* An entry for each value whose probability is not 0 as a double. */
struct poisson_table {
    uint32_t first, length;
    double bounds[LONGEST_POISSON_TABLE];
    uint32_t aliases[LONGEST_POISSON_TABLE];
};

/* Leaves the probabilities in the bounds. A long double has the range for e to the lambda. */
static inline void poisson_weigh(struct poisson_table *table, double lambda)
{
    long double total = 0, weight = 1;
    for (uint32_t value = 0; value <= lambda || (double)(weight / total) > 0; value++) {
        total += weight;
        weight *= (long double)lambda / (value + 1);
    }
    table->first = table->length = 0;
    weight = 1 / total;
    for (uint32_t value = 0; value <= lambda || (double)weight > 0; value++) {
        if ((double)weight > 0)
            table->bounds[table->length++] = (double)weight;
        else
            table->first++;
        weight *= (long double)lambda / (value + 1);
    }
}

/* A uniform value picks the first entry whose bound it does not exceed. */
static inline void poisson_accumulate(struct poisson_table *table, double lambda)
{
    poisson_weigh(table, lambda);
    for (uint32_t i = 1; i < table->length; i++)
        table->bounds[i] += table->bounds[i - 1];
}

/*
 * Marsaglia's square histogram. A uniform value falls in one of equal columns, and picks that entry
 * if it is below the column's bound, or else its alias. Short columns are filled up in rising
 * order, each from the last that is still tall.
 */
static inline void poisson_square(struct poisson_table *table, double lambda)
{
    poisson_weigh(table, lambda);
    double *heights = table->bounds, level = 1.0 / table->length;
    for (uint32_t i = 0; i < table->length; i++)
        table->aliases[i] = i;
    int64_t tall = table->length - 1;
    for (bool has_filled = true; has_filled;) {
        has_filled = false;
        for (uint32_t i = 0; i < table->length; i++) {
            if (table->aliases[i] != i || heights[i] >= level)
                continue;
            while (tall >= 0 && heights[tall] < level)
                tall--;
            if (tall < 0)
                break;
            table->aliases[i] = (uint32_t)tall;
            heights[tall] -= level - heights[i];
            has_filled = true;
        }
    }
    for (uint32_t i = 0; i < table->length; i++)
        table->bounds[i] = i * level + (table->aliases[i] == i ? level : heights[i]);
}
