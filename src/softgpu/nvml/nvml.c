/* NVML's view of the same devices. Like NVIDIA's, it works without cuInit, and ignores
 * CUDA_VISIBLE_DEVICES. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#define NVML_NO_UNVERSIONED_FUNC_DEFS
#pragma GCC visibility push(default)
#include <nvml.h>
#pragma GCC visibility pop

#include "base/uuid.h"
#include "softgpu/driver/core/device.h"
#include "softgpu/driver/core/driver.h"
#include "softgpu/driver/core/log.h"
#include "softgpu/driver/core/usage.h"

/* The first driver branch with CUDA 13.0. */
#define DRIVER_RELEASE "580.00"

static atomic_uint users;

nvmlReturn_t nvmlInit_v2(void)
{
    struct error error;
    driver_lock();
    bool ready = devices_set_up(&error);
    driver_unlock(CUDA_SUCCESS);
    if (!ready) {
        log_failure(&error);
        return NVML_ERROR_UNKNOWN;
    }
    users++;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlShutdown(void)
{
    unsigned count = users;
    while (count && !atomic_compare_exchange_weak(&users, &count, count - 1))
        continue;
    return count ? NVML_SUCCESS : NVML_ERROR_UNINITIALIZED;
}

static nvmlReturn_t check_call(bool arguments_valid)
{
    if (!users)
        return NVML_ERROR_UNINITIALIZED;
    return arguments_valid ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

static nvmlReturn_t give_text(const char *text, char *into, unsigned length)
{
    nvmlReturn_t result = check_call(into != NULL);
    if (result)
        return result;
    if (length <= strlen(text))
        return NVML_ERROR_INSUFFICIENT_SIZE;
    snprintf(into, length, "%s", text);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned length)
{
    return give_text(DRIVER_RELEASE, version, length);
}

nvmlReturn_t nvmlSystemGetNVMLVersion(char *version, unsigned length)
{
    return give_text(NVML_API_VERSION_STR "." DRIVER_RELEASE, version, length);
}

static bool has_uuid(const struct device *device, const char *uuid)
{
    char text[UUID_TEXT_SIZE];
    uuid_format((const uint8_t *)device->uuid.bytes, false, text);
    return strcmp(text, uuid) == 0;
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *handle)
{
    nvmlReturn_t result = check_call(uuid && handle);
    if (result)
        return result;
    for (int i = 0; i < device_count; i++)
        if (has_uuid(&devices[i], uuid)) {
            *handle = (nvmlDevice_t)&devices[i];
            return NVML_SUCCESS;
        }
    return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count)
{
    nvmlReturn_t result = check_call(count != NULL);
    if (!result)
        *count = (unsigned)device_count;
    return result;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *handle)
{
    nvmlReturn_t result = check_call(index < (unsigned)device_count && handle);
    if (!result)
        *handle = (nvmlDevice_t)&devices[index];
    return result;
}

static const struct device *find_device(nvmlDevice_t handle)
{
    for (int i = 0; i < device_count; i++)
        if (handle == (nvmlDevice_t)&devices[i])
            return &devices[i];
    return NULL;
}

static void add_usage(const struct usage *usage, void *state)
{
    struct usage *total = state;
    total->memory += usage->memory;
    for (int i = 0; i < ACTIVITY_COUNT; i++)
        total->busy[i] += usage->busy[i];
}

static struct usage total_usage(const struct device *device)
{
    struct usage total = {0};
    usage_survey(device->ordinal, add_usage, &total);
    return total;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t handle, nvmlMemory_t *memory)
{
    const struct device *device = find_device(handle);
    nvmlReturn_t result = check_call(device && memory);
    if (result)
        return result;
    memory->total = device->memory_size;
    /* Each process may take the whole size. */
    memory->used = min_u64(total_usage(device).memory, memory->total);
    memory->free = memory->total - memory->used;
    return NVML_SUCCESS;
}

static unsigned percentage(double fraction)
{
    return fraction < 1 ? (unsigned)lround(100 * fraction) : 100;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t handle, nvmlUtilization_t *rates)
{
    const struct device *device = find_device(handle);
    nvmlReturn_t result = check_call(device && rates);
    if (result)
        return result;
    struct usage total = total_usage(device);
    rates->gpu = percentage(total.busy[ACTIVITY_KERNELS]);
    rates->memory = percentage(total.busy[ACTIVITY_MEMORY]);
    return NVML_SUCCESS;
}

struct process_list {
    nvmlProcessInfo_t *entries;
    unsigned room, count;
};

static void list_process(const struct usage *usage, void *state)
{
    struct process_list *list = state;
    if (usage->has_context && list->count < list->room)
        list->entries[list->count] = (nvmlProcessInfo_t){.pid = (unsigned)usage->pid,
                                                         .usedGpuMemory = usage->memory,
                                                         .gpuInstanceId = UINT32_MAX,
                                                         .computeInstanceId = UINT32_MAX};
    list->count += usage->has_context;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t handle, unsigned *count,
                                                     nvmlProcessInfo_t *processes)
{
    const struct device *device = find_device(handle);
    nvmlReturn_t result = check_call(device && count && (processes || !*count));
    if (result)
        return result;
    struct process_list list = {processes, *count, 0};
    usage_survey(device->ordinal, list_process, &list);
    *count = list.count;
    return list.count > list.room ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetBrand(nvmlDevice_t handle, nvmlBrandType_t *brand)
{
    nvmlReturn_t result = check_call(find_device(handle) && brand);
    if (!result)
        *brand = NVML_BRAND_UNKNOWN;
    return result;
}

/* It has no sensors, no device file and no MIG. */
static nvmlReturn_t lack(nvmlDevice_t handle, const void *answer)
{
    nvmlReturn_t result = check_call(find_device(handle) && answer);
    return result ? result : NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t handle, nvmlTemperatureSensors_t sensor,
                                      unsigned *degrees)
{
    (void)sensor;
    return lack(handle, degrees);
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t handle, unsigned *milliwatts)
{
    return lack(handle, milliwatts);
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t handle, unsigned *milliwatts)
{
    return lack(handle, milliwatts);
}

nvmlReturn_t nvmlDeviceGetFanSpeed(nvmlDevice_t handle, unsigned *percent)
{
    return lack(handle, percent);
}

nvmlReturn_t nvmlDeviceGetMinorNumber(nvmlDevice_t handle, unsigned *minor)
{
    return lack(handle, minor);
}

nvmlReturn_t nvmlDeviceGetDeviceHandleFromMigDeviceHandle(nvmlDevice_t part, nvmlDevice_t *whole)
{
    return lack(part, whole);
}

nvmlReturn_t nvmlDeviceGetGpuInstanceId(nvmlDevice_t part, unsigned *id)
{
    return lack(part, id);
}

nvmlReturn_t nvmlDeviceGetComputeInstanceId(nvmlDevice_t part, unsigned *id)
{
    return lack(part, id);
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t handle, nvmlPciInfo_t *pci)
{
    const struct device *device = find_device(handle);
    nvmlReturn_t result = check_call(device && pci);
    if (result)
        return result;
    uint8_t bus = (uint8_t)device->pci_bus;
    *pci = (nvmlPciInfo_t){.bus = bus, .pciDeviceId = device_model.pci_id};
    snprintf(pci->busIdLegacy, sizeof pci->busIdLegacy, NVML_DEVICE_PCI_BUS_ID_LEGACY_FMT, 0, bus,
             0);
    snprintf(pci->busId, sizeof pci->busId, NVML_DEVICE_PCI_BUS_ID_FMT, 0, bus, 0);
    return NVML_SUCCESS;
}
