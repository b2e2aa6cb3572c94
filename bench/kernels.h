/* Launches of the benchmarks' kernels, with the <<< >>> syntax. */
#pragma once

#include <cuda_runtime_api.h>
#include <stdint.h>

#ifdef __CUDACC__
extern "C" {
#endif

/* One thread adds the amount to the word. */
void launch_add(uint32_t *word, uint32_t amount, cudaStream_t stream);

/* One thread scrambles the word, for a time in proportion to the rounds. */
void launch_churn(uint32_t *word, uint32_t rounds, cudaStream_t stream);
void launch_churn_everywhere(uint32_t *words, uint32_t rounds, int blocks, cudaStream_t stream);

#ifdef __CUDACC__
}
#endif
