#include "host/worker/driver/device.h"

#include "base/uuid.h"
#include "protocol/terms.h"

CUresult device_get(uint32_t ordinal, CUdevice *device)
{
    return ordinal < MOST_DEVICES ? backend.cuDeviceGet(device, (int)ordinal)
                                  : CUDA_ERROR_INVALID_DEVICE;
}

nvmlReturn_t device_monitor(CUdevice device, nvmlDevice_t *monitored)
{
    CUuuid uuid;
    if (backend.cuDeviceGetUuid_v2(&uuid, device) != CUDA_SUCCESS)
        return NVML_ERROR_NOT_FOUND;
    char name[UUID_TEXT_SIZE];
    uuid_format((const uint8_t *)uuid.bytes, false, name);
    nvmlReturn_t as_whole = backend.nvmlDeviceGetHandleByUUID(name, monitored);
    if (as_whole == NVML_SUCCESS)
        return as_whole;
    /* CUDA does not say which kind of device a UUID is for. */
    uuid_format((const uint8_t *)uuid.bytes, true, name);
    return backend.nvmlDeviceGetHandleByUUID(name, monitored) == NVML_SUCCESS ? NVML_SUCCESS
                                                                              : as_whole;
}

nvmlDevice_t device_whole(nvmlDevice_t monitored)
{
    nvmlDevice_t whole;
    return backend.nvmlDeviceGetDeviceHandleFromMigDeviceHandle(monitored, &whole) == NVML_SUCCESS
               ? whole
               : monitored;
}

CUmemAllocationProp device_memory_kind(CUdevice device)
{
    return (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}};
}

CUresult device_map(CUdevice device, CUmemGenericAllocationHandle physical, uint64_t address,
                    uint64_t size)
{
    CUresult status = backend.cuMemMap(address, size, 0, physical, 0);
    if (status != CUDA_SUCCESS)
        return status;
    CUmemAccessDesc access = {device_memory_kind(device).location,
                              CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    status = backend.cuMemSetAccess(address, size, &access, 1);
    if (status != CUDA_SUCCESS)
        backend.cuMemUnmap(address, size);
    return status;
}

CUresult device_granularity(CUdevice device, uint64_t *granularity)
{
    CUmemAllocationProp kind = device_memory_kind(device);
    return backend.cuMemGetAllocationGranularity(granularity, &kind,
                                                 CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
}
