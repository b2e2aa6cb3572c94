#include "grid_kernels.h"

#include <cooperative_groups.h>

KERNEL pass_around(uint32_t *words, uint32_t rounds)
{
    __shared__ uint32_t taken[1024];
    auto grid = cooperative_groups::this_grid();
    for (uint32_t round = 0; round < rounds; round++) {
        taken[threadIdx.x] = words[(grid.thread_rank() + blockDim.x) % grid.size()];
        grid.sync();
        words[grid.thread_rank()] = taken[threadIdx.x] + 1;
        grid.sync();
    }
}

KERNEL probe_grid(uint32_t *word)
{
    *word = cooperative_groups::this_grid().is_valid();
}

KERNEL desert_grid(void)
{
    if (blockIdx.x == gridDim.x - 1)
        __trap();
    cooperative_groups::this_grid().sync();
}
