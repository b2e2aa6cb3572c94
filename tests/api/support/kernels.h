/* The tests' kernels and device variables. To C, a kernel is only an address to launch. */
#pragma once

#include <cuda_runtime_api.h>
#include <stdint.h>

#ifdef __CUDACC__
#define KERNEL __global__ void
extern "C" {
#else
#define KERNEL void
#endif

struct record {
    char tag;
    double weight;
    short codes[5];
};

/* Adds the amount to one word for each thread. */
KERNEL add(uint32_t *words, uint32_t amount);

/* Each thread writes its own coordinates, as six digits, at its place in the grid. */
KERNEL locate(uint32_t *words);

KERNEL sum_arguments(char small, struct record record, short medium, double *sum, float last);

/* Reverses one block's words through the last of its dynamic shared memory. At most 256 threads. */
KERNEL reverse(uint32_t *words, uint32_t shared_words);

/* Multiplies the device variable "total" by the constant "factors[1]". */
KERNEL scale_total(void);
const void *total_symbol(void);
const void *factors_symbol(void);

KERNEL trap(void);
KERNEL assert_zero(uint32_t value);

/* Has machine code for compute capability 7.5, and no PTX. */
KERNEL turing_only(uint32_t *word);

/* Launches "add" with the <<< >>> syntax. */
void launch_add(uint32_t *words, uint32_t amount, unsigned blocks, unsigned threads,
                cudaStream_t stream);

#ifdef __CUDACC__
}
#endif
