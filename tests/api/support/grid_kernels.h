/* Kernels that need a cooperative launch. */
#pragma once

#include "kernels.h"

#ifdef __CUDACC__
extern "C" {
#endif

/* In each round, each thread's word becomes one more than the word of its twin in the next block.
 */
KERNEL pass_around(uint32_t *words, uint32_t rounds);

/* Writes whether its grid can be synchronised. */
KERNEL probe_grid(uint32_t *word);

/*
 * Each thread reads its special registers, waits until every block has arrived, and reads them
 * again. It counts those that have changed in words[1]. Both words start at 0.
 */
KERNEL reread_registers(uint32_t *words);

/* The last block traps while the others wait for it. */
KERNEL desert_grid(void);

#ifdef __CUDACC__
}
#endif
