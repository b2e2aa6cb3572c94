/* Pieces of cuRAND's own tables. */
#include <string.h>

#include "generated/api/curand/host.h"

static curandStatus_t find(enum random_table table, void *found)
{
    switch (table) {
    case VECTORS_32:
        return host_curand.curandGetDirectionVectors32(found, CURAND_DIRECTION_VECTORS_32_JOEKUO6);
    case SCRAMBLED_VECTORS_32:
        return host_curand.curandGetDirectionVectors32(
            found, CURAND_SCRAMBLED_DIRECTION_VECTORS_32_JOEKUO6);
    case VECTORS_64:
        return host_curand.curandGetDirectionVectors64(found, CURAND_DIRECTION_VECTORS_64_JOEKUO6);
    case SCRAMBLED_VECTORS_64:
        return host_curand.curandGetDirectionVectors64(
            found, CURAND_SCRAMBLED_DIRECTION_VECTORS_64_JOEKUO6);
    case CONSTANTS_32:
        return host_curand.curandGetScrambleConstants32(found);
    case CONSTANTS_64:
        return host_curand.curandGetScrambleConstants64(found);
    default:
        return CURAND_STATUS_OUT_OF_RANGE;
    }
}

curandStatus_t random_table_read(enum random_table table, size_t start, void *bytes, size_t size)
{
    const uint8_t *whole;
    curandStatus_t status = find(table, &whole);
    if (status)
        return status;
    if (!range_within(start, size, 0, table_size(table)))
        return CURAND_STATUS_OUT_OF_RANGE;
    memcpy(bytes, whole + start, size);
    return CURAND_STATUS_SUCCESS;
}
