/* What runs around each runtime function. The runtime is written on the driver API. */
#pragma once

#include <cuda_runtime_api.h>

#include "guest/extension.h"
#include "implemented.h"

/* The two APIs number their errors alike. */
static inline cudaError_t from_driver(CUresult status)
{
    return (cudaError_t)status;
}

static inline CUmemLocation driver_location(struct cudaMemLocation location)
{
    return (CUmemLocation){(CUmemLocationType)location.type, location.id};
}

/* Starts the driver. */
cudaError_t enter_query(void);

/* Also gives this thread a context, if it has none. */
cudaError_t enter_api(void);

/* Keeps a failure for cudaGetLastError. */
cudaError_t leave(cudaError_t status);

static inline cudaError_t refuse(cudaError_t status)
{
    return leave(status);
}
