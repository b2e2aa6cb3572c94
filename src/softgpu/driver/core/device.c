#include "softgpu/driver/core/device.h"

#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/visible.h"
#include "softgpu/driver/core/driver.h"
#include "softgpu/driver/core/log.h"
#include "softgpu/driver/core/usage.h"
#include "softgpu/driver/core/variant.h"

struct device devices[MOST_SOFTWARE_DEVICES];
int device_count;
struct device_model device_model;

static const struct device_model h100_pcie = {
    .arch = 90,
    .pci_id = 0x233110de,
    .block_shared_bytes = 227 * KIB,
    .multiprocessor_shared_bytes = 228 * KIB,
    .multiprocessor_threads = 2048,
    .multiprocessor_blocks = 32,
    .kilohertz = 1755000,
    .memory_kilohertz = 1593000,
    .bus_bits = 5120,
    .l2_bytes = 50 * MIB,
    .single_to_double_ratio = 2,
};

static const struct device_model rtx_5090 = {
    .arch = 120,
    .pci_id = 0x2b8510de,
    .block_shared_bytes = 99 * KIB,
    .multiprocessor_shared_bytes = 100 * KIB,
    .multiprocessor_threads = 1536,
    .multiprocessor_blocks = 24,
    .kilohertz = 2407000,
    .memory_kilohertz = 14001000,
    .bus_bits = 512,
    .l2_bytes = 2 * MIB, /* a CPU's, since PyTorch's autotuner clears it thousands of times */
    .single_to_double_ratio = 64,
};

static uint32_t visible[MOST_SOFTWARE_DEVICES];
static int visible_count;

static unsigned count_cores(void)
{
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) == 0)
        return (unsigned)CPU_COUNT(&cores);
    return (unsigned)sysconf(_SC_NPROCESSORS_ONLN);
}

bool devices_set_up(struct error *error)
{
    if (device_count)
        return true;
    uint64_t host = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    struct software_settings settings = {align_up(host / 2, 2 * MIB) / MIB, 1, h100_pcie.arch};
    if (!settings_for_software(&settings, error))
        return false;
    device_model = (int)settings.arch == rtx_5090.arch ? rtx_5090 : h100_pcie;
    device_count = (int)settings.devices;
    for (int i = 0; i < device_count; i++) {
        struct device *device = &devices[i];
        device->ordinal = i;
        memcpy(device->uuid.bytes, variant.uuid, sizeof variant.uuid);
        device->uuid.bytes[15] = (char)i;
        device->pci_bus = (unsigned)i + 1;
        device->multiprocessors = count_cores();
        device->memory_size = settings.mebibytes * MIB;
    }
    usage_publish();
    return true;
}

/* Lets CUDA_VISIBLE_DEVICES choose and number the devices that the driver shows. */
static CUresult show_devices(void)
{
    struct error error;
    if (!devices_set_up(&error))
        return refuse(CUDA_ERROR_INVALID_VALUE, "%s", error.text);
    const uint8_t *uuids[MOST_SOFTWARE_DEVICES];
    for (int i = 0; i < device_count; i++)
        uuids[i] = (const uint8_t *)devices[i].uuid.bytes;
    visible_count =
        visible_devices(getenv("CUDA_VISIBLE_DEVICES"), uuids, (unsigned)device_count, visible);
    if (visible_count < 0)
        return refuse(CUDA_ERROR_INVALID_DEVICE, "CUDA_VISIBLE_DEVICES names a device twice");
    return visible_count ? CUDA_SUCCESS
                         : refuse(CUDA_ERROR_NO_DEVICE, "CUDA_VISIBLE_DEVICES hides every device");
}

CUresult cuInit(unsigned flags)
{
    if (flags)
        return CUDA_ERROR_INVALID_VALUE;
    driver_lock();
    return driver_unlock(driver_initialise(show_devices));
}

CUresult device_find(CUdevice ordinal, struct device **device)
{
    CUresult result = driver_ready();
    if (result)
        return result;
    if (ordinal < 0 || ordinal >= visible_count)
        return CUDA_ERROR_INVALID_DEVICE;
    *device = &devices[visible[ordinal]];
    return CUDA_SUCCESS;
}

CUresult device_charge(struct device *device, uint64_t size)
{
    uint64_t used = device->memory_used;
    do {
        if (size > device->memory_size - used)
            return refuse(CUDA_ERROR_OUT_OF_MEMORY,
                          "cannot allocate %" PRIu64 " bytes: the device has %" PRIu64
                          " free. VGPU_SOFTWARE_MEMORY_MIB on the host sets its size",
                          size, device->memory_size - used);
    } while (!atomic_compare_exchange_weak(&device->memory_used, &used, used + size));
    usage_note_memory(device->ordinal, (int64_t)size);
    return CUDA_SUCCESS;
}

void device_refund(struct device *device, uint64_t size)
{
    device->memory_used -= size;
    usage_note_memory(device->ordinal, -(int64_t)size);
}

static CUresult find_for_query(CUdevice ordinal, const void *answer, struct device **device)
{
    CUresult result = device_find(ordinal, device);
    return result || answer ? result : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetCount(int *count)
{
    struct device *device;
    CUresult result = find_for_query(0, count, &device);
    if (!result)
        *count = visible_count;
    return result;
}

CUresult cuDeviceGet(CUdevice *handle, int ordinal)
{
    struct device *device;
    CUresult result = find_for_query(ordinal, handle, &device);
    if (!result)
        *handle = ordinal;
    return result;
}

CUresult cuDeviceGetName(char *name, int length, CUdevice ordinal)
{
    struct device *device;
    CUresult result = find_for_query(ordinal, length > 0 ? name : NULL, &device);
    if (!result)
        snprintf(name, (size_t)length, "%s", variant.name);
    return result;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice ordinal)
{
    struct device *device;
    CUresult result = find_for_query(ordinal, uuid, &device);
    if (!result)
        *uuid = device->uuid;
    return result;
}

CUresult cuDeviceTotalMem(size_t *size, CUdevice ordinal)
{
    struct device *device;
    CUresult result = find_for_query(ordinal, size, &device);
    if (!result)
        *size = device->memory_size;
    return result;
}
