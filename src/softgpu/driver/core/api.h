/* NVIDIA's declarations of the driver API. Defining one of them exports it. */
#pragma once

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop
