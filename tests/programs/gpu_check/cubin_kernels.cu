#include "cubin_kernels.h"

__constant__ uint32_t lead = 9;
__device__ uint32_t squares;

CUBIN_KERNEL join_digits(char a, struct terms terms, short b, uint64_t *result, float c)
{
    uint64_t digits[] = {(uint64_t)a, (uint64_t)terms.first,
                         terms.wide,  (uint64_t)terms.last[2],
                         (uint64_t)b, (uint64_t)c};
    *result = lead;
    for (uint64_t digit : digits)
        *result = *result * 10 + digit;
}

CUBIN_KERNEL add_squares(const uint32_t *words)
{
    __shared__ uint32_t of_warp[32];
    uint32_t word = words[blockIdx.x * blockDim.x + threadIdx.x], sum = word * word;
    for (int distance = 16; distance; distance /= 2)
        sum += __shfl_down_sync(~0u, sum, distance);
    if (threadIdx.x % 32 == 0)
        of_warp[threadIdx.x / 32] = sum;
    __syncthreads();
    if (threadIdx.x < blockDim.x / 32)
        atomicAdd(&squares, of_warp[threadIdx.x]);
}

const void *lead_symbol(void)
{
    return &lead;
}

const void *squares_symbol(void)
{
    return &squares;
}
