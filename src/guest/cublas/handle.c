/* What is known of a handle, and of the library, without asking the host. */
#include "api/cublas/guest.h"
#include "forwarders.h"
#include "guest/extension.h"

enum {
    /* The library for CUDA 12 stands for its last release. */
    LIBRARY_VERSION = VGPU_SONAME_MAJOR == 12 ? 120900 : CUBLAS_VERSION,
    RUNTIME_VERSION = VGPU_SONAME_MAJOR == 12 ? 12090 : CUDA_VERSION,
};

int multiprocessors_of(cublasHandle_t handle)
{
    const struct device_info *device = extension()->device_of(handle);
    return device ? device->attributes[CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] : 0;
}

bool has_device_scalars(cublasHandle_t handle)
{
    cublasPointerMode_t mode;
    return !forward_cublasGetPointerMode_v2(handle, &mode) && mode == CUBLAS_POINTER_MODE_DEVICE;
}

cublasStatus_t bare_cublasGetProperty(libraryPropertyType type, int *value)
{
    static const int parts[] = {[MAJOR_VERSION] = LIBRARY_VERSION / 10000,
                                [MINOR_VERSION] = LIBRARY_VERSION / 100 % 100,
                                [PATCH_LEVEL] = LIBRARY_VERSION % 100};
    if (!value || (unsigned)type >= COUNT_OF(parts))
        return CUBLAS_STATUS_INVALID_VALUE;
    *value = parts[type];
    return CUBLAS_STATUS_SUCCESS;
}

size_t bare_cublasGetCudartVersion(void)
{
    return RUNTIME_VERSION;
}

/* That of the host's cuBLAS, or with no handle, of this library's interface. */
cublasStatus_t bare_cublasGetVersion_v2(cublasHandle_t handle, int *version)
{
    if (!version)
        return CUBLAS_STATUS_INVALID_VALUE;
    if (handle)
        return forward_cublasGetVersion_v2(handle, version);
    *version = LIBRARY_VERSION;
    return CUBLAS_STATUS_SUCCESS;
}
