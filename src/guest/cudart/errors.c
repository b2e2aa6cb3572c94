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

const char *bare_cudaGetErrorName(cudaError_t status)
{
    return status_name(status);
}

const char *bare_cudaGetErrorString(cudaError_t status)
{
    return status_text(status);
}
