#include "softgpu/cufft/fourier.h"

#include <math.h>
#include <stdint.h>
#include <stdlib.h>

/* C's own product looks for infinities, at several times the cost. */
static double complex times(double complex a, double complex b)
{
    return __builtin_complex(creal(a) * creal(b) - cimag(a) * cimag(b),
                             creal(a) * cimag(b) + cimag(a) * creal(b));
}

/* That fraction of a turn. Quarters are exact, so a constant signal has exact zeros. */
static double complex turn(uint64_t part, uint64_t whole, int sign)
{
    double angle = M_PI_2 * (double)(4 * part % whole) / (double)whole;
    double complex root = __builtin_complex(cos(angle), sin(angle));
    for (uint64_t quarters = 4 * part / whole; quarters; quarters--)
        root = __builtin_complex(-cimag(root), creal(root));
    return sign < 0 ? conj(root) : root;
}

static void reverse_bits(double complex *values, size_t count)
{
    for (size_t i = 1, mirror = 0; i < count; i++) {
        size_t bit = count;
        do
            mirror ^= bit /= 2;
        while (!(mirror & bit));
        if (i < mirror) {
            double complex held = values[i];
            values[i] = values[mirror];
            values[mirror] = held;
        }
    }
}

/* Cooley and Tukey's method, over the whole room. */
static void transform_room(const struct fourier *fourier, double complex *values)
{
    size_t room = fourier->room;
    reverse_bits(values, room);
    for (size_t half = 1, step = room / 2; half < room; half *= 2, step /= 2)
        for (double complex *low = values; low < values + room; low += 2 * half)
            for (size_t i = 0; i < half; i++) {
                double complex turned = times(low[half + i], fourier->roots[i * step]);
                low[half + i] = low[i] - turned;
                low[i] += turned;
            }
}

/* Bluestein's method: as 2jk = j² + k² - (k - j)², any length is a convolution with a chirp. */
static bool make_chirp(struct fourier *fourier, int sign)
{
    size_t length = fourier->length, room = fourier->room;
    fourier->chirp = calloc(length, sizeof *fourier->chirp);
    fourier->filter = calloc(room, sizeof *fourier->filter);
    if (!fourier->chirp || !fourier->filter)
        return false;
    for (size_t i = 0; i < length; i++) {
        fourier->chirp[i] = turn(i * i % (2 * length), 2 * length, sign);
        fourier->filter[i] = fourier->filter[i ? room - i : 0] =
            conj(fourier->chirp[i]) / (double)room;
    }
    transform_room(fourier, fourier->filter);
    return true;
}

bool fourier_begin(struct fourier *fourier, size_t length, int sign)
{
    bool is_power_of_two = !(length & (length - 1));
    size_t room = 1;
    while (room < (is_power_of_two ? length : 2 * length - 1))
        room *= 2;
    *fourier =
        (struct fourier){length, room, .roots = calloc(room / 2 + 1, sizeof(double complex))};
    if (!fourier->roots)
        return false;
    for (size_t i = 0; i < room / 2; i++)
        fourier->roots[i] = turn(i, room, sign);
    return is_power_of_two || make_chirp(fourier, sign);
}

void fourier_end(struct fourier *fourier)
{
    free(fourier->roots);
    free(fourier->chirp);
    free(fourier->filter);
}

void fourier_apply(const struct fourier *fourier, double complex *values, size_t step,
                   double complex *scratch)
{
    const double complex *chirp = fourier->chirp;
    for (size_t i = 0; i < fourier->room; i++)
        scratch[i] = i >= fourier->length ? 0
                     : chirp              ? times(values[i * step], chirp[i])
                                          : values[i * step];
    transform_room(fourier, scratch);
    if (chirp) {
        /* Between two conjugations, the same transform goes the other way. */
        for (size_t i = 0; i < fourier->room; i++)
            scratch[i] = conj(times(scratch[i], fourier->filter[i]));
        transform_room(fourier, scratch);
    }
    for (size_t i = 0; i < fourier->length; i++)
        values[i * step] = chirp ? times(conj(scratch[i]), chirp[i]) : scratch[i];
}
