/* Connects this process to its worker, and starts the driver. */
#pragma once

#include <cuda.h>

/* Connects unless it has already. After a failure, a later call tries again. */
CUresult connection_open(void);
