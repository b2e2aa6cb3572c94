/* The number formats that matrices come in, and their conversions. */
#pragma once

#include <complex.h>
#include <library_types.h>
#include <stdbool.h>
#include <stddef.h>

struct element {
    cudaDataType type;
    bool is_complex; /* then load and store handle one part */
    size_t size;
    double (*load)(const void *from);
    void (*store)(void *to, double value); /* NULL if no result has this format */

    /* Converts a run of a narrow real format to float. NULL for the others. */
    void (*widen)(float *to, const void *from, size_t count);
};

/* NULL for a format that the device lacks. */
const struct element *element_find(cudaDataType type);

double complex element_get(const struct element *element, const void *from);
void element_put(const struct element *element, void *to, double complex value);
