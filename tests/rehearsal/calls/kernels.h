/* Kernels that change nothing, so that memory holds the same bytes whether or not they run. */
#pragma once

#include <stdint.h>

#ifdef __CUDACC__
#define KERNEL __global__ void
extern "C" {
#else
#define KERNEL void
#endif

KERNEL bare(void);
KERNEL with_arguments(char small, uint64_t large, short medium);
KERNEL narrow(char small); /* takes at most 256 threads */

enum {
    VARIABLE_SIZE = 1024
};

/* The symbol of "table" (0) or of "constants" (1). */
const void *variable_symbol(unsigned index);

#ifdef __CUDACC__
}
#endif
