/* What is known of the library without asking the host. */
#include "forwarders.h"

enum {
    /* The library for CUDA 12 stands for its last release. */
    LIBRARY_VERSION = VGPU_SONAME_MAJOR == 11 ? 11705 : CUSOLVER_VERSION
};

cusolverStatus_t bare_cusolverGetVersion(int *version)
{
    if (!version)
        return CUSOLVER_STATUS_INVALID_VALUE;
    *version = LIBRARY_VERSION;
    return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t bare_cusolverGetProperty(libraryPropertyType type, int *value)
{
    if (!value || (unsigned)type > PATCH_LEVEL)
        return CUSOLVER_STATUS_INVALID_VALUE;
    *value =
        (int[]){LIBRARY_VERSION / 1000, LIBRARY_VERSION / 100 % 10, LIBRARY_VERSION % 100}[type];
    return CUSOLVER_STATUS_SUCCESS;
}
