/* Copies of the host's direction vectors and scramble constants, fetched once and kept for good. */
#include <stdatomic.h>
#include <stdlib.h>

#include "api/curand/calls.h"
#include "forwarders.h"
#include "guest/curand/pieces.h"

static curandStatus_t find(enum random_table table, void **found)
{
    static void *_Atomic copies[TABLE_COUNT];
    if (!found)
        return CURAND_STATUS_OUT_OF_RANGE;
    if (!copies[table]) {
        size_t size = table_size(table);
        uint8_t *bytes = malloc(size);
        curandStatus_t status = bytes ? CURAND_STATUS_SUCCESS : CURAND_STATUS_ALLOCATION_FAILED;
        pieces_await_room(RANDOM_PIECE);
        for (size_t done = 0; done < size && !status; done += RANDOM_PIECE)
            status = forward_random_table_read(table, done, bytes + done,
                                               min_u64(RANDOM_PIECE, size - done));
        pieces_give_back_room(RANDOM_PIECE);
        void *none = NULL;
        /* Another thread may have been quicker. */
        if (status || !atomic_compare_exchange_strong(&copies[table], &none, bytes))
            free(bytes);
        if (status)
            return status;
    }
    *found = copies[table];
    return CURAND_STATUS_SUCCESS;
}

curandStatus_t bare_curandGetDirectionVectors32(curandDirectionVectors32_t *vectors[],
                                                curandDirectionVectorSet_t set)
{
    if (set == CURAND_DIRECTION_VECTORS_32_JOEKUO6)
        return find(VECTORS_32, (void **)vectors);
    if (set == CURAND_SCRAMBLED_DIRECTION_VECTORS_32_JOEKUO6)
        return find(SCRAMBLED_VECTORS_32, (void **)vectors);
    return CURAND_STATUS_OUT_OF_RANGE;
}

curandStatus_t bare_curandGetDirectionVectors64(curandDirectionVectors64_t *vectors[],
                                                curandDirectionVectorSet_t set)
{
    if (set == CURAND_DIRECTION_VECTORS_64_JOEKUO6)
        return find(VECTORS_64, (void **)vectors);
    if (set == CURAND_SCRAMBLED_DIRECTION_VECTORS_64_JOEKUO6)
        return find(SCRAMBLED_VECTORS_64, (void **)vectors);
    return CURAND_STATUS_OUT_OF_RANGE;
}

curandStatus_t bare_curandGetScrambleConstants32(unsigned **constants)
{
    return find(CONSTANTS_32, (void **)constants);
}

curandStatus_t bare_curandGetScrambleConstants64(unsigned long long **constants)
{
    return find(CONSTANTS_64, (void **)constants);
}
