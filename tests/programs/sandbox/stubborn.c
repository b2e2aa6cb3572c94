/* While the file "faulted" lies beside the driver, it frees no memory, as after a device fault. */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

static int has_faulted(void)
{
    static const char anchor;
    Dl_info self;
    char path[PATH_MAX + 32];
    dladdr(&anchor, &self);
    snprintf(path, sizeof path, "%.*s/faulted",
             (int)(strrchr(self.dli_fname, '/') - self.dli_fname), self.dli_fname);
    return access(path, F_OK) == 0;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size)
{
    __typeof__(cuMemUnmap) *real = dlsym(RTLD_NEXT, "cuMemUnmap");
    return has_faulted() ? CUDA_ERROR_ILLEGAL_ADDRESS : real(address, size);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    __typeof__(cuMemRelease) *real = dlsym(RTLD_NEXT, "cuMemRelease");
    return has_faulted() ? CUDA_ERROR_ILLEGAL_ADDRESS : real(handle);
}
