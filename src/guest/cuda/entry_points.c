#include "guest/cuda/entry_points.h"

#include "guest/cuda/connection.h"
#include "guest/cuda/entry.h"

static size_t first_not_before(const char *name)
{
    size_t low = 0, high = entry_point_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (strcmp(entry_points[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The host is asked only about versions that are newer than these libraries. */
static bool is_future(int version)
{
    return version > CUDA_VERSION && connection_open() == CUDA_SUCCESS &&
           version > (int)session.host.driver_version;
}

CUresult bare_cuGetProcAddress_v2(const char *name, void **function, int version, cuuint64_t flags,
                                  CUdriverProcAddressQueryResult *result)
{
    if (!name || !function || is_future(version) ||
        flags &
            ~(CU_GET_PROC_ADDRESS_LEGACY_STREAM | CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM))
        return CUDA_ERROR_INVALID_VALUE;
    *function = NULL;
    CUdriverProcAddressQueryResult absence = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    for (size_t i = first_not_before(name);
         i < entry_point_count && !strcmp(entry_points[i].name, name); i++) {
        const struct entry_variant *variant = flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
                                                  ? &entry_points[i].per_thread
                                                  : &entry_points[i].legacy;
        absence = CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
        if (variant->since <= (unsigned)version)
            *function = variant->function;
    }
    if (result)
        *result = *function ? CU_GET_PROC_ADDRESS_SUCCESS : absence;
    return CUDA_SUCCESS;
}

CUresult bare_cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags)
{
    void *found = NULL;
    CUresult status =
        bare_cuGetProcAddress_v2(name, function ? &found : NULL, version, flags, NULL);
    if (found)
        *function = found;
    return status == CUDA_SUCCESS && !found ? CUDA_ERROR_NOT_FOUND : status;
}
