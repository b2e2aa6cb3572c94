#include "kernels.h"

__device__ char table[VARIABLE_SIZE] = {2, 3, 5};
__constant__ char constants[VARIABLE_SIZE] = {7, 11};

KERNEL bare(void)
{
}

KERNEL with_arguments(char, uint64_t, short)
{
}

__global__ void __launch_bounds__(256) narrow(char)
{
}

const void *variable_symbol(unsigned index)
{
    return index ? constants : table;
}
