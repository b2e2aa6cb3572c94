#include "host/worker/modes/device_files.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host/worker/driver/device.h"

#define MINOR_FIELD "DeviceFileMinor:"

static bool answered(nvmlReturn_t result, struct error *error)
{
    return result == NVML_SUCCESS ||
           fail(error, "NVML cannot identify one of CUDA's devices (error %d). Check nvidia-smi.",
                result);
}

/* The driver's file for a capability names the device file that grants it. */
static bool read_capability(const char *folder, int *minor, struct error *error)
{
    char path[128], line[128];
    snprintf(path, sizeof path, "%s/access", folder);
    FILE *file = fopen(path, "re");
    if (!file)
        return fail(error, "cannot read %s: %s. Check nvidia-smi.", path, strerror(errno));
    while (fgets(line, sizeof line, file))
        if (!strncmp(line, MINOR_FIELD, strlen(MINOR_FIELD)))
            *minor = (int)strtol(line + strlen(MINOR_FIELD), NULL, 10);
    fclose(file);
    return *minor != NO_DEVICE_FILE ||
           fail(error, "%s names no device file. Upgrade NVIDIA's driver.", path);
}

static bool find_capabilities(nvmlDevice_t part, struct host_gpu *gpu, struct error *error)
{
    unsigned gpu_instance, compute_instance;
    if (!answered(backend.nvmlDeviceGetGpuInstanceId(part, &gpu_instance), error) ||
        !answered(backend.nvmlDeviceGetComputeInstanceId(part, &compute_instance), error))
        return false;
    char outer[80], inner[96];
    snprintf(outer, sizeof outer, "/proc/driver/nvidia/capabilities/gpu%d/mig/gi%u", gpu->minor,
             gpu_instance);
    snprintf(inner, sizeof inner, "%s/ci%u", outer, compute_instance);
    return read_capability(outer, &gpu->capabilities[0], error) &&
           read_capability(inner, &gpu->capabilities[1], error);
}

bool device_files_find(CUdevice device, struct host_gpu *gpu, struct error *error)
{
    gpu->minor = gpu->capabilities[0] = gpu->capabilities[1] = NO_DEVICE_FILE;
    nvmlDevice_t monitored;
    if (!answered(device_monitor(device, &monitored), error))
        return false;
    nvmlDevice_t whole = device_whole(monitored);
    gpu->identity.is_mig = whole != monitored;
    unsigned minor;
    nvmlReturn_t result = backend.nvmlDeviceGetMinorNumber(whole, &minor);
    /* The software device has no file, and neither has a GPU under WSL. */
    if (result == NVML_ERROR_NOT_SUPPORTED)
        return true;
    if (!answered(result, error))
        return false;
    gpu->minor = (int)minor;
    return !gpu->identity.is_mig || find_capabilities(monitored, gpu, error);
}
