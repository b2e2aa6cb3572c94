#include "kernels.h"

#include <assert.h>

__device__ uint32_t total = 7;
__constant__ uint32_t factors[2] = {1, 3};

KERNEL add(uint32_t *words, uint32_t amount)
{
    words[blockIdx.x * blockDim.x + threadIdx.x] += amount;
}

KERNEL locate(uint32_t *words)
{
    uint32_t block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    uint32_t thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    words[block * blockDim.x * blockDim.y * blockDim.z + thread] =
        blockIdx.z * 100000 + blockIdx.y * 10000 + blockIdx.x * 1000 + threadIdx.z * 100 +
        threadIdx.y * 10 + threadIdx.x;
}

KERNEL sum_arguments(char small, struct record record, short medium, double *sum, float last)
{
    *sum = small + record.tag + record.weight + record.codes[4] + medium + last;
}

__global__ void __launch_bounds__(256) reverse(uint32_t *words, uint32_t shared_words)
{
    extern __shared__ uint32_t shared[];
    shared[shared_words - 1 - threadIdx.x] = words[threadIdx.x];
    __syncthreads();
    words[threadIdx.x] = shared[shared_words - blockDim.x + threadIdx.x];
}

KERNEL scale_total(void)
{
    total *= factors[1];
}

const void *total_symbol(void)
{
    return &total;
}

const void *factors_symbol(void)
{
    return factors;
}

KERNEL trap(void)
{
    __trap();
}

KERNEL assert_zero(uint32_t value)
{
    assert(value == 0);
}

void launch_add(uint32_t *words, uint32_t amount, unsigned blocks, unsigned threads,
                cudaStream_t stream)
{
    add<<<blocks, threads, 0, stream>>>(words, amount);
}
