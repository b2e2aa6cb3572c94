#include "host/worker/clearing.h"

#include "host/worker/context.h"
#include "host/worker/device.h"
#include "host/worker/gate.h"
#include "host/worker/meter.h"
#include "protocol/terms.h"

/* Outside the window, so that no copy can name the memory before it is clear. */
static CUresult find_workbench(CUdevice device, CUdeviceptr *address)
{
    static CUdeviceptr workbenches[MOST_DEVICES];
    CUresult status = CUDA_SUCCESS;
    if (!workbenches[device]) {
        size_t total;
        status = backend.cuDeviceTotalMem_v2(&total, device);
        if (status == CUDA_SUCCESS)
            status =
                backend.cuMemAddressReserve(&workbenches[device], align_up(total, GIB), 0, 0, 0);
    }
    *address = workbenches[device];
    return status;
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

/* Or a loop of allocations would get the GPU for nothing. */
static CUresult fill_in_turn(CUdevice device, CUcontext primary, CUdeviceptr address, uint64_t size)
{
    struct meter *meter;
    CUresult status = meter_open(device, primary, &meter);
    if (status != CUDA_SUCCESS)
        return status;
    gate_enter_own(meter);
    status = backend.cuCtxSetCurrent(primary);
    if (status == CUDA_SUCCESS)
        status = fill_with_zeros(address, size);
    meter_end_finished_batch(meter);
    meter_close(meter);
    return status;
}

/* A guest needs no context to create memory, so it may have none on the device. */
static CUresult fill_in_context(CUdevice device, CUdeviceptr address, uint64_t size)
{
    CUcontext primary;
    CUresult status = backend.cuDevicePrimaryCtxRetain(&primary, device);
    if (status != CUDA_SUCCESS)
        return status;
    status = fill_in_turn(device, primary, address, size);
    context_restore();
    context_release_primary(device);
    return status;
}

static CUresult clear(CUdevice device, CUmemGenericAllocationHandle physical, uint64_t size)
{
    CUdeviceptr address;
    CUresult status = find_workbench(device, &address);
    if (status == CUDA_SUCCESS)
        status = device_map(device, physical, address, size);
    if (status != CUDA_SUCCESS)
        return status;
    status = fill_in_context(device, address, size);
    backend.cuMemUnmap(address, size);
    return status;
}

CUresult create_cleared_memory(CUdevice device, uint64_t size,
                               CUmemGenericAllocationHandle *physical)
{
    CUmemAllocationProp kind = device_memory_kind(device);
    CUresult status = backend.cuMemCreate(physical, size, &kind, 0);
    if (status != CUDA_SUCCESS)
        return status;
    status = clear(device, *physical, size);
    if (status != CUDA_SUCCESS)
        backend.cuMemRelease(*physical);
    return status;
}
