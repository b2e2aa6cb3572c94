/*
 * cublasXt is not carried, but its handle can be had, as on a machine with no GPU. No device can be
 * selected, so it holds nothing. NVBLAS then computes on the CPU; with no handle it would crash.
 */
#include <cublasXt.h>

#include "implemented.h"

static char no_devices;

cublasStatus_t bare_cublasXtCreate(cublasXtHandle_t *handle)
{
    if (!handle)
        return CUBLAS_STATUS_INVALID_VALUE;
    *handle = (cublasXtHandle_t)&no_devices;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t bare_cublasXtDestroy(cublasXtHandle_t handle)
{
    return handle == (cublasXtHandle_t)&no_devices ? CUBLAS_STATUS_SUCCESS
                                                   : CUBLAS_STATUS_NOT_INITIALIZED;
}
