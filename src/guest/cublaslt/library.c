/* What is known of the library without asking the host. */
#include <cuda.h>

#include "forwarders.h"
#include "guest/extension.h"

enum {
    /* The library for CUDA 12 stands for its last release. */
    LIBRARY_VERSION = VGPU_SONAME_MAJOR == 12 ? 120900 : CUBLAS_VERSION,
    RUNTIME_VERSION = VGPU_SONAME_MAJOR == 12 ? 12090 : CUDA_VERSION,
};

size_t bare_cublasLtGetVersion(void)
{
    return LIBRARY_VERSION;
}

size_t bare_cublasLtGetCudartVersion(void)
{
    return RUNTIME_VERSION;
}

cublasStatus_t bare_cublasLtGetProperty(libraryPropertyType type, int *value)
{
    static const int parts[] = {[MAJOR_VERSION] = LIBRARY_VERSION / 10000,
                                [MINOR_VERSION] = LIBRARY_VERSION / 100 % 100,
                                [PATCH_LEVEL] = LIBRARY_VERSION % 100};
    if (!value || (unsigned)type >= COUNT_OF(parts))
        return CUBLAS_STATUS_INVALID_VALUE;
    *value = parts[type];
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t bare_cublasLtDestroy(cublasLtHandle_t handle)
{
    return handle ? forward_cublasLtDestroy(handle) : CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t bare_cublasLtHeuristicsCacheSetCapacity(size_t capacity)
{
    return forward_lt_size_cache(capacity);
}

/* The log is the host's, so a program's own can only be off. */
static cublasStatus_t keep_log_off(int wanted)
{
    if (!wanted)
        return CUBLAS_STATUS_SUCCESS;
    extension()->report_unsupported("cuBLASLt's log");
    return CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t bare_cublasLtLoggerSetLevel(int level)
{
    return keep_log_off(level);
}

cublasStatus_t bare_cublasLtLoggerSetMask(int mask)
{
    return keep_log_off(mask);
}

cublasStatus_t bare_cublasLtLoggerForceDisable(void)
{
    return keep_log_off(0);
}
