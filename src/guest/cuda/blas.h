/* Carries cuBLAS calls. See guest/extension.h. These take the lock themselves. */
#pragma once

#include "guest/extension.h"

CUresult blas_create(void **handle);
CUresult blas_destroy(void *handle);
struct blas_state *blas_state(void *handle);
CUresult blas_gemm(void *handle, struct blas_gemm_request *request, int *verdict);
CUresult blas_routine(void *handle, struct blas_routine_request *request, size_t result_size,
                      int *verdict);
