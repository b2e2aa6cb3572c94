#include "host/worker/cuda/memory/clearing.h"

#include <sys/random.h>

#include "host/worker/accounting/gate.h"
#include "host/worker/accounting/meter.h"
#include "host/worker/core/context.h"
#include "host/worker/driver/device.h"
#include "protocol/terms.h"

/* Nearly all of a process's addresses, but for those that ThreadSanitizer keeps for itself. */
#ifdef VGPU_THREAD_SANITIZER
#define LOWEST_WORKBENCH (64 * GIB)
#define HIGHEST_WORKBENCH (256 * GIB)
#else
#define LOWEST_WORKBENCH (1024 * GIB)
#define HIGHEST_WORKBENCH (126 * LOWEST_WORKBENCH)
#endif
#define WORKBENCH_ALIGNMENT (32 * MIB)

enum {
    MOST_DRAWS = 256
};

/* An address that the driver chose could be worked out from the others that it has given. */
static CUresult reserve_at_random(uint64_t size, CUdeviceptr *address)
{
    uint64_t draw;
    for (int i = 0; i < MOST_DRAWS && getrandom(&draw, sizeof draw, 0) == sizeof draw; i++) {
        uint64_t wanted = align_up(LOWEST_WORKBENCH + draw % (HIGHEST_WORKBENCH - LOWEST_WORKBENCH),
                                   WORKBENCH_ALIGNMENT);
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

/*
 * Where memory is mapped while it is cleared. All of a process's kernels share its mappings, so the
 * place is a secret. No copy can name it, and a kernel that looks for it faults at the first miss.
 */
static CUresult find_workbench(struct call *call, CUdevice device, CUdeviceptr *address)
{
    static CUdeviceptr workbenches[MOST_DEVICES];
    CUresult status = CUDA_SUCCESS;
    if (!workbenches[device]) {
        size_t total;
        status = backend.cuDeviceTotalMem_v2(&total, device);
        if (status == CUDA_SUCCESS)
            status = reserve_at_random(align_up(total, GIB), &workbenches[device]);
    }
    *address = workbenches[device];
    return status == CUDA_ERROR_OUT_OF_MEMORY
               ? call_fail(call, status,
                           "the host cannot reserve addresses at which to clear new memory. Check "
                           "\"ulimit -v\" there.")
               : status;
}

static CUresult fill_with_zeros(CUdeviceptr address, uint64_t size)
{
    CUstream stream;
    CUresult status = backend.cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, 0);
    if (status != CUDA_SUCCESS)
        return status;
    status = backend.cuMemsetD8Async(address, 0, size, stream);
    if (status == CUDA_SUCCESS)
        status = backend.cuStreamSynchronize(stream);
    backend.cuStreamDestroy_v2(stream);
    return status;
}

static CUresult map_and_fill(CUdevice device, CUmemGenericAllocationHandle physical,
                             CUdeviceptr address, uint64_t size)
{
    CUresult status = device_map(device, physical, address, size);
    if (status != CUDA_SUCCESS)
        return status;
    status = fill_with_zeros(address, size);
    backend.cuMemUnmap(address, size);
    return status;
}

/*
 * In turn, or a loop of allocations would get the GPU for nothing. The memory is mapped only once
 * the turn has come, so that no kernel starts while it is.
 */
static CUresult clear(struct call *call, CUdevice device, CUcontext primary,
                      CUmemGenericAllocationHandle physical, uint64_t size)
{
    CUdeviceptr address;
    struct meter *meter;
    CUresult status = find_workbench(call, device, &address);
    if (status == CUDA_SUCCESS)
        status = meter_open(device, primary, &meter);
    if (status != CUDA_SUCCESS)
        return status;
    gate_enter_own(meter);
    status = backend.cuCtxSetCurrent(primary);
    if (status == CUDA_SUCCESS)
        status = map_and_fill(device, physical, address, size);
    meter_end_finished_batch(meter);
    meter_close(meter);
    return status;
}

CUresult create_cleared_memory(struct call *call, CUdevice device, uint64_t size,
                               CUmemGenericAllocationHandle *physical)
{
    /* A guest needs no context to create memory, so it may have none on the device. */
    CUcontext primary;
    CUresult status = context_retain_primary(call, device, &primary);
    if (status != CUDA_SUCCESS)
        return status;
    CUmemAllocationProp kind = device_memory_kind(device);
    status = backend.cuMemCreate(physical, size, &kind, 0);
    if (status == CUDA_SUCCESS) {
        status = clear(call, device, primary, *physical, size);
        if (status != CUDA_SUCCESS)
            backend.cuMemRelease(*physical);
    }
    context_restore();
    context_release_primary(device);
    return status;
}
