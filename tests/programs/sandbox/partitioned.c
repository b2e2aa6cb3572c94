/*
 * An NVML for four software devices. The first two are MIG devices, and parts of the last. The
 * process that the file "hoarder" names holds 1 TiB on each.
 */
#include <stdbool.h>
#include <stdlib.h>

#define NVML_NO_UNVERSIONED_FUNC_DEFS
#pragma GCC visibility push(default)
#include <nvml.h>
#pragma GCC visibility pop

#include "beside.h"

#define BENEATH(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

enum {
    PARTS = 2,
    PARENT = 3,
};

static nvmlDevice_t device_at(unsigned index)
{
    nvmlDevice_t device = NULL;
    BENEATH(nvmlDeviceGetHandleByIndex_v2)(index, &device);
    return device;
}

static unsigned index_of(nvmlDevice_t device)
{
    unsigned index = 0;
    while (index < PARENT && device_at(index) != device)
        index++;
    return index;
}

static nvmlReturn_t only_if(bool is_right_kind)
{
    return is_right_kind ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *device)
{
    char whole[NVML_DEVICE_UUID_V2_BUFFER_SIZE];
    snprintf(whole, sizeof whole, "GPU%s", uuid + strlen("GPU"));
    nvmlReturn_t result = BENEATH(nvmlDeviceGetHandleByUUID)(whole, device);
    if (result != NVML_SUCCESS)
        return result;
    const char *lead = index_of(*device) < PARTS ? "MIG-" : "GPU-";
    return strncmp(uuid, lead, strlen(lead)) ? NVML_ERROR_NOT_FOUND : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetDeviceHandleFromMigDeviceHandle(nvmlDevice_t part, nvmlDevice_t *whole)
{
    *whole = device_at(PARENT);
    return only_if(index_of(part) < PARTS);
}

nvmlReturn_t nvmlDeviceGetGpuInstanceId(nvmlDevice_t part, unsigned *id)
{
    *id = 5 + index_of(part);
    return only_if(index_of(part) < PARTS);
}

nvmlReturn_t nvmlDeviceGetComputeInstanceId(nvmlDevice_t part, unsigned *id)
{
    *id = 1;
    return only_if(index_of(part) < PARTS);
}

nvmlReturn_t nvmlDeviceGetMinorNumber(nvmlDevice_t device, unsigned *minor)
{
    *minor = index_of(device) == PARENT ? 1 : 10;
    return only_if(index_of(device) >= PARTS);
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensor,
                                      unsigned *degrees)
{
    (void)sensor;
    *degrees = 40 + index_of(device);
    return only_if(index_of(device) >= PARTS);
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *count,
                                                     nvmlProcessInfo_t *processes)
{
    FILE *file = open_beside_driver("hoarder");
    if (!file)
        return BENEATH(nvmlDeviceGetComputeRunningProcesses_v3)(device, count, processes);
    char pid[16];
    *count = fgets(pid, sizeof pid, file) != NULL;
    fclose(file);
    if (*count)
        *processes =
            (nvmlProcessInfo_t){.pid = strtoul(pid, NULL, 10), .usedGpuMemory = 1ULL << 40};
    return NVML_SUCCESS;
}
