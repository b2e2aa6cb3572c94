#include "kernels.h"

KERNEL turing_only(uint32_t *word)
{
    *word = 75;
}
