/* Each thread's last error, and the names and descriptions of errors. */
#include "guest/cudart/entry.h"

static _Thread_local cudaError_t last_error;

cudaError_t leave(cudaError_t status)
{
    if (status != cudaSuccess && status != cudaErrorNotReady)
        last_error = status;
    return status;
}

cudaError_t enter_query(void)
{
    const struct host_info *host;
    CUresult status = extension()->connect(&host);
    return leave(from_driver(status == CUDA_SUCCESS ? cuInit(0) : status));
}

cudaError_t enter_api(void)
{
    uint64_t context;
    return leave(from_driver(extension()->need_context(&context)));
}

cudaError_t bare_cudaPeekAtLastError(void)
{
    return last_error != cudaSuccess ? last_error : from_driver(extension()->fault());
}

cudaError_t bare_cudaGetLastError(void)
{
    cudaError_t status = bare_cudaPeekAtLastError();
    last_error = cudaSuccess;
    return status;
}

static const char *or_unrecognised(const char *text)
{
    return text ? text : "unrecognized error code";
}

const char *bare_cudaGetErrorName(cudaError_t status)
{
    return or_unrecognised(status_name(status));
}

/* Programs search logs for some of these, and others would mislead as bare names. */
const char *bare_cudaGetErrorString(cudaError_t status)
{
    switch (status) {
    case cudaSuccess:
        return "no error";
    case cudaErrorMemoryAllocation:
        return "out of memory";
    case cudaErrorInvalidValue:
        return "invalid argument";
    case cudaErrorNoDevice:
        return "no CUDA-capable device is detected";
    case cudaErrorIllegalAddress:
        return "an illegal memory access was encountered";
    case cudaErrorDevicesUnavailable:
        return "the device is busy or unavailable";
    default:
        return or_unrecognised(status_words(status));
    }
}
