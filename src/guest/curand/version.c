/* The version of this library's interface, which needs no host. */
#include <curand.h>

#include "base/util.h"
#include "forwarders.h"

curandStatus_t bare_curandGetProperty(libraryPropertyType type, int *value)
{
    static const int parts[] = {[MAJOR_VERSION] = CURAND_VER_MAJOR,
                                [MINOR_VERSION] = CURAND_VER_MINOR,
                                [PATCH_LEVEL] = CURAND_VER_PATCH};
    if (!value || (unsigned)type >= COUNT_OF(parts))
        return CURAND_STATUS_OUT_OF_RANGE;
    *value = parts[type];
    return CURAND_STATUS_SUCCESS;
}

curandStatus_t bare_curandGetVersion(int *version)
{
    if (!version)
        return CURAND_STATUS_OUT_OF_RANGE;
    *version = CURAND_VERSION;
    return CURAND_STATUS_SUCCESS;
}
