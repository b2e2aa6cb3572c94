/* cudaDeviceProp, in this runtime's layout, put together from the driver's attributes. */
#pragma once

#include <cuda_runtime_api.h>

cudaError_t properties_get(struct cudaDeviceProp *properties, int device);
