#include "host/worker/cuda/memory/secret_place.h"

#include <sys/random.h>

#include "base/util.h"

/* Nearly all of a process's addresses, but for those that ThreadSanitizer keeps for itself. */
#ifdef VGPU_THREAD_SANITIZER
#define LOWEST_PLACE (64 * GIB)
#define HIGHEST_PLACE (256 * GIB)
#else
#define LOWEST_PLACE (1024 * GIB)
#define HIGHEST_PLACE (126 * LOWEST_PLACE)
#endif
#define PLACE_ALIGNMENT (32 * MIB)

enum {
    MOST_DRAWS = 256
};

/* An address that the driver chose could be worked out from the others that it has given. */
static CUresult reserve_at_random(uint64_t size, CUdeviceptr *address)
{
    uint64_t draw;
    for (int i = 0; i < MOST_DRAWS && getrandom(&draw, sizeof draw, 0) == sizeof draw; i++) {
        uint64_t wanted =
            align_up(LOWEST_PLACE + draw % (HIGHEST_PLACE - LOWEST_PLACE), PLACE_ALIGNMENT);
        CUdeviceptr given;
        /* Other addresses are not given back, as a driver may wait for its kernels to free them. */
        if (backend.cuMemAddressReserve(&given, size, 0, wanted, 0) == CUDA_SUCCESS &&
            given == wanted) {
            *address = given;
            return CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult secret_place_reserve(struct call *call, CUdevice device, CUdeviceptr *address,
                              uint64_t *size)
{
    size_t total;
    CUresult status = backend.cuDeviceTotalMem_v2(&total, device);
    if (status != CUDA_SUCCESS)
        return status;
    *size = align_up(total, GIB);
    status = reserve_at_random(*size, address);
    return status == CUDA_SUCCESS
               ? status
               : call_fail(call, status,
                           "the host cannot reserve addresses for its own use of the GPU. Check "
                           "\"ulimit -v\" there.");
}
