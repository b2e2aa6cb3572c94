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

/* Volatile, or the compiler would read it only once. */
#define SPECIAL(name)                                          \
    ({                                                         \
        uint32_t value;                                        \
        asm volatile("mov.u32 %0, %%" name ";" : "=r"(value)); \
        value;                                                 \
    })
#define AXES(name) SPECIAL(name ".x"), SPECIAL(name ".y"), SPECIAL(name ".z")
#define SPECIALS                                                                    \
    {                                                                               \
        AXES("ctaid"), AXES("nctaid"), AXES("tid"), AXES("ntid"), SPECIAL("laneid") \
    }

KERNEL reread_registers(uint32_t *words)
{
    const uint32_t before[] = SPECIALS;
    if (!(threadIdx.x | threadIdx.y | threadIdx.z)) {
        atomicAdd(words, 1);
        while (*(volatile uint32_t *)words < gridDim.x * gridDim.y * gridDim.z)
            continue;
    }
    __syncthreads();
    const uint32_t after[] = SPECIALS;
    for (unsigned i = 0; i < sizeof after / sizeof *after; i++)
        if (before[i] != after[i])
            atomicAdd(words + 1, 1);
}

KERNEL desert_grid(void)
{
    if (blockIdx.x == gridDim.x - 1)
        __trap();
    cooperative_groups::this_grid().sync();
}
