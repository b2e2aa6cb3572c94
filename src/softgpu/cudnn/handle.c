/* A handle is one of cuBLAS's, which has all that is needed: a stream, and OpenBLAS loaded. */
#include <stdarg.h>
#include <stdio.h>

#include "softgpu/cudnn/api.h"

#include "softgpu/cublas/blas.h"
#include "softgpu/driver/core/log.h"

cudnnStatus_t dnn_refuse(const char *format, ...)
{
    struct error what;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what.text, sizeof what.text, format, arguments);
    va_end(arguments);
    refuse(CUDA_ERROR_NOT_SUPPORTED, "the software device's cuDNN lacks %s. Use a host with a GPU",
           what.text);
    return CUDNN_STATUS_NOT_SUPPORTED;
}

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle)
{
    cublasHandle_t blas;
    if (!handle)
        return CUDNN_STATUS_BAD_PARAM;
    if (cublasCreate(&blas))
        return CUDNN_STATUS_NOT_INITIALIZED;
    *handle = (cudnnHandle_t)blas;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle)
{
    return cublasDestroy((cublasHandle_t)handle) ? CUDNN_STATUS_BAD_PARAM : CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream)
{
    return cublasSetStream((cublasHandle_t)handle, stream) ? CUDNN_STATUS_BAD_PARAM
                                                           : CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetStream(cudnnHandle_t handle, cudaStream_t *stream)
{
    struct blas settings;
    if (!stream || blas_settings((cublasHandle_t)handle, &settings))
        return CUDNN_STATUS_BAD_PARAM;
    *stream = settings.stream;
    return CUDNN_STATUS_SUCCESS;
}

size_t cudnnGetVersion(void)
{
    return CUDNN_VERSION;
}

size_t cudnnGetMaxDeviceVersion(void)
{
    return CUDNN_MAX_DEVICE_VERSION;
}

size_t cudnnGetCudartVersion(void)
{
    return CUDART_VERSION;
}

cudnnStatus_t cudnnGetProperty(libraryPropertyType type, int *value)
{
    static const int version[] = {[MAJOR_VERSION] = CUDNN_MAJOR,
                                  [MINOR_VERSION] = CUDNN_MINOR,
                                  [PATCH_LEVEL] = CUDNN_PATCHLEVEL};
    if (!value || type >= COUNT_OF(version))
        return CUDNN_STATUS_BAD_PARAM;
    *value = version[type];
    return CUDNN_STATUS_SUCCESS;
}

/* Reasons go to the driver's log instead. */
void cudnnGetLastErrorString(char *message, size_t size)
{
    if (message && size)
        *message = '\0';
}
