/* Agrees with the worker on where the arena and the device's window lie. Both last for good. */
#pragma once

#include <cuda.h>

CUresult addresses_agree(void);
