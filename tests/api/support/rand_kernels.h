/* Kernels that use cuRAND's device API. Each thread stores at its own place. */
#pragma once

#include <curand.h>

#include "kernels.h"

#ifdef __CUDACC__
extern "C" {
#endif

/* The first word of each thread's XORWOW subsequence. */
KERNEL first_of_subsequences(uint32_t *words, unsigned long long seed);

/* The same, as a value of the distribution. */
KERNEL draw_discrete(uint32_t *values, curandDiscreteDistribution_t distribution);

#ifdef __CUDACC__
}
#endif
