#include "kernels.h"

__global__ void add(uint32_t *word, uint32_t amount)
{
    *word += amount;
}

__global__ void churn(uint32_t *word, uint32_t rounds)
{
    word += blockIdx.x;
    uint32_t value = *word;
    for (uint32_t i = 0; i < rounds; i++)
        value = (value ^ value >> 15) * 2654435761u + i;
    *word = value;
}

void launch_add(uint32_t *word, uint32_t amount, cudaStream_t stream)
{
    add<<<1, 1, 0, stream>>>(word, amount);
}

void launch_churn(uint32_t *word, uint32_t rounds, cudaStream_t stream)
{
    churn<<<1, 1, 0, stream>>>(word, rounds);
}

void launch_churn_everywhere(uint32_t *words, uint32_t rounds, int blocks, cudaStream_t stream)
{
    churn<<<blocks, 1, 0, stream>>>(words, rounds);
}
