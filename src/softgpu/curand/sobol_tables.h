/* Joe and Kuo's direction numbers, and NVIDIA's scrambling. Those of 32 bits are the top halves. */
#pragma once

#include "api/curand/rules.h"

extern struct sobol_tables {
    curandDirectionVectors64_t plain[MOST_DIMENSIONS], scrambled[MOST_DIMENSIONS];
    unsigned long long constants[MOST_DIMENSIONS];
} sobol_tables;
