/* While the file "faulted" lies beside the driver, it frees no memory, as after a device fault. */
#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include "beside.h"

CUresult cuMemUnmap(CUdeviceptr address, size_t size)
{
    __typeof__(cuMemUnmap) *real = dlsym(RTLD_NEXT, "cuMemUnmap");
    return is_beside_driver("faulted") ? CUDA_ERROR_ILLEGAL_ADDRESS : real(address, size);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    __typeof__(cuMemRelease) *real = dlsym(RTLD_NEXT, "cuMemRelease");
    return is_beside_driver("faulted") ? CUDA_ERROR_ILLEGAL_ADDRESS : real(handle);
}
