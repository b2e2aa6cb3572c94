/* Kernels whose results depend on what a host must read from a cubin: parameters and variables. */
#pragma once

#include <stdint.h>

#ifdef __CUDACC__
#define CUBIN_KERNEL __global__ void
extern "C" {
#else
#define CUBIN_KERNEL void
#endif

struct terms {
    char first;
    uint64_t wide;
    short last[3];
};

/* The constant "lead", and then each argument in order, is one decimal digit of the result. */
CUBIN_KERNEL join_digits(char a, struct terms terms, short b, uint64_t *result, float c);
const void *lead_symbol(void);

/* Adds the squares of the words, one for each thread, to the variable "squares". Whole warps. */
CUBIN_KERNEL add_squares(const uint32_t *words);
const void *squares_symbol(void);

#ifdef __CUDACC__
}
#endif
