/* What vgpu and its tests ask of NVML. NVIDIA's own is in no package that has the driver alone. */
#include <nvml.h>
#include <stdio.h>
#include <string.h>

#include "base/uuid.h"
#include "board.h"

#define EXPORTED __attribute__((visibility("default"))) nvmlReturn_t

static atomic_uint users;

static unsigned gpu_of(nvmlDevice_t device)
{
    return (uintptr_t)device - 1;
}

static nvmlReturn_t give_text(const char *text, char *buffer, unsigned size)
{
    return (unsigned)snprintf(buffer, size, "%s", text) < size ? NVML_SUCCESS
                                                               : NVML_ERROR_INSUFFICIENT_SIZE;
}

EXPORTED nvmlInit_v2(void)
{
    if (!board_get())
        return NVML_ERROR_DRIVER_NOT_LOADED;
    users++;
    return NVML_SUCCESS;
}

EXPORTED nvmlShutdown(void)
{
    if (!users)
        return NVML_ERROR_UNINITIALIZED;
    users--;
    return NVML_SUCCESS;
}

__attribute__((visibility("default"))) const char *nvmlErrorString(nvmlReturn_t status)
{
    return status == NVML_SUCCESS ? "success" : "an error of the stand-in";
}

EXPORTED nvmlSystemGetCudaDriverVersion(int *version)
{
    *version = DRIVER_CUDA_VERSION;
    return NVML_SUCCESS;
}

EXPORTED nvmlSystemGetDriverVersion(char *version, unsigned size)
{
    return give_text(DRIVER_RELEASE, version, size);
}

EXPORTED nvmlSystemGetNVMLVersion(char *version, unsigned size)
{
    return give_text("13." DRIVER_RELEASE, version, size);
}

EXPORTED nvmlDeviceGetUUID(nvmlDevice_t device, char *buffer, unsigned size)
{
    uint8_t uuid[16];
    char text[UUID_TEXT_SIZE];
    gpu_uuid(gpu_of(device), uuid);
    uuid_format(uuid, false, text);
    return give_text(text, buffer, size);
}

EXPORTED nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = board_get()->gpu_count;
    return users ? NVML_SUCCESS : NVML_ERROR_UNINITIALIZED;
}

EXPORTED nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device)
{
    *device = (nvmlDevice_t)(uintptr_t)(index + 1);
    return index < board_get()->gpu_count ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

EXPORTED nvmlDeviceGetHandleByUUID(const char *wanted, nvmlDevice_t *device)
{
    char text[UUID_TEXT_SIZE];
    for (unsigned gpu = 0; nvmlDeviceGetHandleByIndex_v2(gpu, device) == NVML_SUCCESS; gpu++)
        if (nvmlDeviceGetUUID(*device, text, sizeof text) == NVML_SUCCESS && !strcmp(text, wanted))
            return NVML_SUCCESS;
    return NVML_ERROR_NOT_FOUND;
}

EXPORTED nvmlDeviceGetMinorNumber(nvmlDevice_t device, unsigned *minor)
{
    *minor = gpu_minor(gpu_of(device), board_get()->gpu_count);
    return NVML_SUCCESS;
}

EXPORTED nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned size)
{
    (void)device;
    return give_text(GPU_NAME, name, size);
}

EXPORTED nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, int *major, int *minor)
{
    (void)device;
    *major = GPU_CAPABILITY >> 8;
    *minor = GPU_CAPABILITY & 0xff;
    return NVML_SUCCESS;
}

EXPORTED nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci)
{
    *pci = (nvmlPciInfo_t){.bus = gpu_bus(gpu_of(device)),
                           .pciDeviceId = PCI_DEVICE << 16 | PCI_VENDOR};
    snprintf(pci->busId, sizeof pci->busId, NVML_DEVICE_PCI_BUS_ID_FMT, 0, pci->bus, 0);
    return NVML_SUCCESS;
}

EXPORTED nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
{
    uint64_t used = gpu_memory_used(gpu_of(device));
    *memory = (nvmlMemory_t){.total = GPU_MEMORY, .free = GPU_MEMORY - used, .used = used};
    return NVML_SUCCESS;
}

EXPORTED nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *count,
                                                 nvmlProcessInfo_t *processes)
{
    unsigned room = *count, shift = board_get()->pids == PIDS_OUTSIDE ? 1U << 24 : 0;
    *count = 0;
    for (size_t i = 0; i < MOST_CLIENTS && board_get()->pids != PIDS_NONE; i++) {
        const struct client *client = &board_get()->clients[i];
        uint64_t used = client_memory(client, gpu_of(device));
        if (used && ++*count <= room)
            processes[*count - 1] =
                (nvmlProcessInfo_t){client->pid + shift, used, UINT32_MAX, UINT32_MAX};
    }
    return *count <= room ? NVML_SUCCESS : NVML_ERROR_INSUFFICIENT_SIZE;
}

EXPORTED nvmlDeviceGetBrand(nvmlDevice_t device, nvmlBrandType_t *brand)
{
    if (!device || !brand)
        return NVML_ERROR_INVALID_ARGUMENT;
    *brand = NVML_BRAND_NVIDIA;
    return NVML_SUCCESS;
}

/* It has no sensors, and no MIG. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
#define UNSUPPORTED(name, ...)                      \
    EXPORTED name(nvmlDevice_t device, __VA_ARGS__) \
    {                                               \
        return NVML_ERROR_NOT_SUPPORTED;            \
    }
UNSUPPORTED(nvmlDeviceGetUtilizationRates, nvmlUtilization_t *rates)
UNSUPPORTED(nvmlDeviceGetTemperature, nvmlTemperatureSensors_t sensor, unsigned *degrees)
UNSUPPORTED(nvmlDeviceGetPowerUsage, unsigned *milliwatts)
UNSUPPORTED(nvmlDeviceGetEnforcedPowerLimit, unsigned *milliwatts)
UNSUPPORTED(nvmlDeviceGetFanSpeed, unsigned *percent)
UNSUPPORTED(nvmlDeviceGetDeviceHandleFromMigDeviceHandle, nvmlDevice_t *whole)
UNSUPPORTED(nvmlDeviceGetGpuInstanceId, unsigned *id)
UNSUPPORTED(nvmlDeviceGetComputeInstanceId, unsigned *id)
