/* Puts the runtime's description of a copy in the driver's terms. */
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

cudaError_t copy_describe(const struct cudaMemcpy3DParms *copy, CUDA_MEMCPY3D *described);

struct cudaMemcpy3DParms copy_plain(void *target, const void *source, size_t size,
                                    enum cudaMemcpyKind kind);
