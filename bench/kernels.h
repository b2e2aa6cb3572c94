/* Launches of the benchmarks' kernels, with the <<< >>> syntax. */
#pragma once

#include <cuda_runtime_api.h>
#include <stdint.h>

#ifdef __CUDACC__
extern "C" {
#endif

/* One thread adds the amount to the word. */
void launch_add(uint32_t *word, uint32_t amount, cudaStream_t stream);

/* One thread watches the device's clock for this long. It adds its start and end to the times,
 * whose count comes first. */
void launch_occupy(uint32_t microseconds, uint64_t *times, cudaStream_t stream);

#ifdef __CUDACC__
}
#endif
