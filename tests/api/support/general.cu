#include "general.h"

#include <cstdio>
#include <cub/device/device_reduce.cuh>
#include <thrust/execution_policy.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

int thrust_sort(uint32_t *words, size_t count)
{
    thrust::sort(thrust::device, words, words + count);
    return cudaDeviceSynchronize();
}

int thrust_running_sum(uint32_t *words, size_t count)
{
    thrust::inclusive_scan(thrust::device, words, words + count, words);
    return cudaDeviceSynchronize();
}

int cub_sum(const double *values, int count, double *sum)
{
    void *scratch = nullptr;
    size_t size = 0;
    cub::DeviceReduce::Sum(scratch, size, values, sum, count);
    cudaMallocAsync(&scratch, size, 0);
    cub::DeviceReduce::Sum(scratch, size, values, sum, count);
    cudaFreeAsync(scratch, 0);
    return cudaDeviceSynchronize();
}

__device__ __noinline__ uint32_t fibonacci(uint32_t n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

__device__ uint32_t (*volatile chosen)(uint32_t) = fibonacci;

__global__ void recurse_kernel(uint32_t *words)
{
    words[threadIdx.x] = chosen(threadIdx.x);
}

int recurse(uint32_t *words, unsigned threads)
{
    recurse_kernel<<<1, threads>>>(words);
    return cudaDeviceSynchronize();
}

__global__ void contend_kernel(uint32_t *lock, volatile uint32_t *counter)
{
    while (atomicCAS(lock, 0, 1) != 0)
        continue;
    __threadfence();
    *counter = *counter + 1;
    __threadfence();
    atomicExch(lock, 0);
}

int contend(uint32_t *words, unsigned blocks, unsigned threads)
{
    contend_kernel<<<blocks, threads>>>(words, words + 1);
    return cudaDeviceSynchronize();
}

__global__ void print_kernel(int number)
{
    printf("%s %d %.2f\n", "from the device:", number, number / 8.0);
}

int print_from_kernel(int number)
{
    print_kernel<<<1, 1>>>(number);
    return cudaDeviceSynchronize();
}
