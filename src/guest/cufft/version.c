/* The version of this library's interface, which needs no host. */
#include "forwarders.h"

enum {
    /* The library for CUDA 12 stands for its last release. */
    LIBRARY_VERSION = VGPU_SONAME_MAJOR == 11 ? 11401 : CUFFT_VERSION
};

cufftResult bare_cufftGetVersion(int *version)
{
    if (version)
        *version = LIBRARY_VERSION;
    return CUFFT_SUCCESS;
}

cufftResult bare_cufftGetProperty(libraryPropertyType type, int *value)
{
    if (!value)
        return CUFFT_INVALID_VALUE;
    if ((unsigned)type > PATCH_LEVEL)
        return CUFFT_INVALID_TYPE;
    *value = type == MAJOR_VERSION   ? LIBRARY_VERSION / 1000
             : type == MINOR_VERSION ? LIBRARY_VERSION / 100 % 10
                                     : LIBRARY_VERSION % 100;
    return CUFFT_SUCCESS;
}
