/* A handle is one of cuBLAS's, which has all that is needed: a stream, and OpenBLAS loaded. */
#include <stdarg.h>
#include <stdio.h>

#include "softgpu/cudnn/api.h"

#include "softgpu/cublas/blas.h"
#include "softgpu/driver/core/log.h"

static _Thread_local struct error last_error;

cudnnStatus_t dnn_refuse(const char *format, ...)
{
    struct error what;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what.text, sizeof what.text, format, arguments);
    va_end(arguments);
    fail(&last_error, "the software device's cuDNN lacks %s. Use a host with a GPU", what.text);
    log_failure(&last_error);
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

/* The worker asks, before a call that cannot be captured. */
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

void cudnnGetLastErrorString(char *message, size_t size)
{
    if (message)
        snprintf(message, size, "%s", last_error.text);
    last_error.text[0] = '\0';
}
