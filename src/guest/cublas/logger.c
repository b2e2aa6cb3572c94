/* cuBLAS's log would be written on the host, so it can only be off. */
#include "forwarders.h"
#include "guest/extension.h"

static cublasStatus_t keep_off(bool is_wanted)
{
    if (!is_wanted)
        return CUBLAS_STATUS_SUCCESS;
    extension()->report_unsupported("cuBLAS's own log (VGPU_TRACE=FILE lists the calls)");
    return CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t bare_cublasLoggerConfigure(int is_on, int to_output, int to_errors, const char *file)
{
    (void)to_output, (void)to_errors, (void)file;
    return keep_off(is_on);
}

cublasStatus_t bare_cublasSetLoggerCallback(cublasLogCallback callback)
{
    return keep_off(callback);
}

cublasStatus_t bare_cublasGetLoggerCallback(cublasLogCallback *callback)
{
    if (!callback)
        return CUBLAS_STATUS_INVALID_VALUE;
    *callback = NULL;
    return CUBLAS_STATUS_SUCCESS;
}
