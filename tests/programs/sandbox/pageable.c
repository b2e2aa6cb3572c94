/* While the file "hmm" or "ats" lies beside the driver, its last device reaches pageable memory. */
#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include "beside.h"

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    __typeof__(cuDeviceGetAttribute) *real = dlsym(RTLD_NEXT, "cuDeviceGetAttribute");
    CUresult status = real(value, attribute, device);
    int count;
    if (status != CUDA_SUCCESS || cuDeviceGetCount(&count) != CUDA_SUCCESS || device != count - 1)
        return status;
    if (attribute == CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS)
        *value = is_beside_driver("hmm") || is_beside_driver("ats");
    if (attribute == CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES)
        *value = is_beside_driver("ats");
    return status;
}
