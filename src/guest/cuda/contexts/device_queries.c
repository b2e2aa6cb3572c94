/* Questions about devices, all answered from what the handshake brought. */
#include <stdio.h>

#include "guest/bus_id.h"
#include "guest/cuda/contexts/device.h"
#include "guest/cuda/entry.h"

static CUresult check(const void *output, CUdevice ordinal)
{
    if (!output)
        return CUDA_ERROR_INVALID_VALUE;
    return device_find(ordinal) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult query_cuDeviceGetCount(int *count)
{
    if (!count)
        return CUDA_ERROR_INVALID_VALUE;
    *count = devices_visible();
    return CUDA_SUCCESS;
}

CUresult query_cuDeviceGet(CUdevice *device, int ordinal)
{
    CUresult status = check(device, ordinal);
    if (status == CUDA_SUCCESS)
        *device = ordinal;
    return status;
}

CUresult query_cuDeviceGetName(char *name, int length, CUdevice device)
{
    CUresult status = check(length > 0 ? name : NULL, device);
    if (status == CUDA_SUCCESS)
        snprintf(name, length, "%s", device_find(device)->name);
    return status;
}

CUresult query_cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device)
{
    CUresult status = check(uuid, device);
    if (status == CUDA_SUCCESS)
        memcpy(uuid, device_find(device)->uuid, sizeof *uuid);
    return status;
}

CUresult query_cuDeviceGetUuid(CUuuid *uuid, CUdevice device)
{
    return query_cuDeviceGetUuid_v2(uuid, device);
}

CUresult query_cuDeviceTotalMem_v2(size_t *bytes, CUdevice device)
{
    CUresult status = check(bytes, device);
    if (status == CUDA_SUCCESS)
        *bytes = device_find(device)->total_memory;
    return status;
}

CUresult query_cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    CUresult status =
        check(attribute > 0 && attribute < CU_DEVICE_ATTRIBUTE_MAX ? value : NULL, device);
    if (status == CUDA_SUCCESS)
        *value = device_find(device)->attributes[attribute];
    return status;
}

CUresult query_cuDeviceGetPCIBusId(char *text, int length, CUdevice device)
{
    CUresult status = check(length > 0 ? text : NULL, device);
    if (status != CUDA_SUCCESS)
        return status;
    const int32_t *attributes = device_find(device)->attributes;
    int needed = snprintf(
        text, length, "%04X:%02X:%02X.0", attributes[CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID],
        attributes[CU_DEVICE_ATTRIBUTE_PCI_BUS_ID], attributes[CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID]);
    return needed < length ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

/* No device may map another's memory. Copies between them work all the same. */
CUresult query_cuDeviceCanAccessPeer(int *can_access, CUdevice device, CUdevice peer)
{
    CUresult status = device_find(peer) ? check(can_access, device) : CUDA_ERROR_INVALID_DEVICE;
    if (status == CUDA_SUCCESS)
        *can_access = 0;
    return status;
}

CUresult query_cuDeviceGetP2PAttribute(int *value, CUdevice_P2PAttribute attribute, CUdevice device,
                                       CUdevice peer)
{
    if (value && device == peer)
        return CUDA_ERROR_INVALID_DEVICE;
    return attribute >= CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK
               ? query_cuDeviceCanAccessPeer(value, device, peer)
               : CUDA_ERROR_INVALID_VALUE;
}

CUresult query_cuDeviceGetExecAffinitySupport(int *supported, CUexecAffinityType type,
                                              CUdevice device)
{
    (void)type;
    CUresult status = check(supported, device);
    if (status == CUDA_SUCCESS)
        *supported = 0;
    return status;
}

CUresult query_cuDeviceGetByPCIBusId(CUdevice *device, const char *text)
{
    struct bus_id id;
    if (!device || !text || !bus_id_parse(text, &id))
        return CUDA_ERROR_INVALID_VALUE;
    for (*device = 0; *device < devices_visible(); ++*device)
        if (bus_id_names(id, device_find(*device)))
            return CUDA_SUCCESS;
    return CUDA_ERROR_INVALID_DEVICE;
}

CUresult query_cuDeviceComputeCapability(int *major, int *minor, CUdevice device)
{
    CUresult status =
        query_cuDeviceGetAttribute(major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    return status == CUDA_SUCCESS ? query_cuDeviceGetAttribute(
                                        minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device)
                                  : status;
}

CUresult query_cuDeviceTotalMem(unsigned *bytes, CUdevice device)
{
    CUresult status = check(bytes, device);
    if (status == CUDA_SUCCESS)
        *bytes = min_u64(device_find(device)->total_memory, UINT32_MAX);
    return status;
}

CUresult query_cuDeviceGetProperties(CUdevprop *properties, CUdevice device)
{
    CUresult status = check(properties, device);
    if (status != CUDA_SUCCESS)
        return status;
    const int32_t *attributes = device_find(device)->attributes;
    *properties = (CUdevprop){
        .maxThreadsPerBlock = attributes[CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK],
        .sharedMemPerBlock = attributes[CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK],
        .totalConstantMemory = attributes[CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY],
        .SIMDWidth = attributes[CU_DEVICE_ATTRIBUTE_WARP_SIZE],
        .memPitch = attributes[CU_DEVICE_ATTRIBUTE_MAX_PITCH],
        .regsPerBlock = attributes[CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK],
        .clockRate = attributes[CU_DEVICE_ATTRIBUTE_CLOCK_RATE],
        .textureAlign = attributes[CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT],
    };
    for (int axis = 0; axis < 3; axis++) {
        properties->maxThreadsDim[axis] = attributes[CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + axis];
        properties->maxGridSize[axis] = attributes[CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + axis];
    }
    return CUDA_SUCCESS;
}
