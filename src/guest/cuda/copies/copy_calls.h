/* The driver's copy functions, each put in the one form that copy.c takes. */
#pragma once

#include <cuda.h>

/* Checks a graph's copy. An end that is ordinary memory stays so, whatever is registered later. */
CUresult copy_settle_3d(CUDA_MEMCPY3D *copy);
CUresult copy_queue_settled_3d(const CUDA_MEMCPY3D *copy, CUstream stream);
