#include "kernels.h"

__global__ void add(uint32_t *word, uint32_t amount)
{
    *word += amount;
}

static __device__ uint64_t device_clock(void)
{
    uint64_t nanoseconds;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
    return nanoseconds;
}

__global__ void occupy(uint64_t nanoseconds, uint64_t *times)
{
    uint64_t began = device_clock(), now = began;
    while (now < began + nanoseconds)
        now = device_clock();
    times[++times[0]] = began;
    times[++times[0]] = now;
}

void launch_add(uint32_t *word, uint32_t amount, cudaStream_t stream)
{
    add<<<1, 1, 0, stream>>>(word, amount);
}

void launch_occupy(uint32_t microseconds, uint64_t *times, cudaStream_t stream)
{
    occupy<<<1, 1, 0, stream>>>(microseconds * 1000ull, times);
}
