#include <curand_kernel.h>

#include "rand_kernels.h"

KERNEL first_of_subsequences(uint32_t *words, unsigned long long seed)
{
    curandStateXORWOW_t state;
    curand_init(seed, threadIdx.x, 0, &state);
    words[threadIdx.x] = curand(&state);
}

KERNEL draw_discrete(uint32_t *values, curandDiscreteDistribution_t distribution)
{
    curandStateXORWOW_t state;
    curand_init(0, threadIdx.x, 0, &state);
    values[threadIdx.x] = curand_discrete(&state, distribution);
}
