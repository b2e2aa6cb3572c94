/* Ordinary CUDA C++, CUB and Thrust, behind functions that C can call. Each waits for its work. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* All pointers are the device's. Each returns a cudaError_t. */
int thrust_sort(uint32_t *words, size_t count);
int thrust_running_sum(uint32_t *words, size_t count);
int cub_sum(const double *values, int count, double *sum);

/* Thread i writes the i-th Fibonacci number, by recursion through a function pointer. */
int recurse(uint32_t *words, unsigned threads);

/* Every thread takes one spin lock in words[0], and adds 1 to words[1] without an atomic. */
int contend(uint32_t *words, unsigned blocks, unsigned threads);

int print_from_kernel(int number);

#ifdef __cplusplus
}
#endif
