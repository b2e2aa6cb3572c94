/*
 * The discrete Fourier transform of one line of any length, in double precision and O(n log n).
 * Debian's libraries that can do that are under the GPL.
 */
#pragma once

#include <complex.h>
#include <stdbool.h>
#include <stddef.h>

/* Tables for one length and direction, which threads may share. */
struct fourier {
    size_t length;
    size_t room; /* a power of two */
    double complex *roots;
    double complex *chirp, *filter; /* NULL if the length is the room */
};

/* The sign is the exponent's. False when out of memory. End it either way. */
bool fourier_begin(struct fourier *fourier, size_t length, int sign);
void fourier_end(struct fourier *fourier);

/* Transforms the values that lie a step apart, with no scaling. The scratch has the room's length.
 */
void fourier_apply(const struct fourier *fourier, double complex *values, size_t step,
                   double complex *scratch);
