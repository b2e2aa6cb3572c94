/*
 * Joe and Kuo's direction numbers, and NVIDIA's scrambling. Those of 32 bits are the top halves.
 * The build reads them out of NVIDIA's library, so they are a file apart, which no package has.
 */
#pragma once

#include "api/curand/rules.h"

/* Read-only. NULL if the file is not there. */
extern struct sobol_tables {
    curandDirectionVectors64_t plain[MOST_DIMENSIONS], scrambled[MOST_DIMENSIONS];
    unsigned long long constants[MOST_DIMENSIONS];
} * sobol_tables;

/* For a call that needs them when there are none. The program's user gets a line too. */
curandStatus_t sobol_refuse(void);
