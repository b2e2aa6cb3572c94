/* What changes while a device runs, asked of the host each time. */
#include <string.h>

#include "guest/nvml/entry.h"

static nvmlReturn_t from_driver(CUresult status)
{
    if (status == CUDA_SUCCESS)
        return NVML_SUCCESS;
    return status == CUDA_ERROR_NOT_SUPPORTED ? NVML_ERROR_NOT_SUPPORTED : NVML_ERROR_GPU_IS_LOST;
}

nvmlReturn_t api_nvmlDeviceGetMemoryInfo(nvmlDevice_t handle, nvmlMemory_t *memory)
{
    const struct device_info *device = device_find(handle, memory);
    if (!device)
        return NVML_ERROR_INVALID_ARGUMENT;
    struct device_memory_reply reply;
    CUresult status = extension()->device_memory(device->host_ordinal, &reply);
    if (status == CUDA_SUCCESS)
        *memory = (nvmlMemory_t){.total = reply.total, .free = reply.free, .used = reply.used};
    return from_driver(status);
}

/* What the driver reserves for itself counts as used. */
nvmlReturn_t api_nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t handle, nvmlMemory_v2_t *memory)
{
    if (memory && memory->version != nvmlMemory_v2)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    nvmlMemory_t first;
    nvmlReturn_t status =
        memory ? api_nvmlDeviceGetMemoryInfo(handle, &first) : NVML_ERROR_INVALID_ARGUMENT;
    if (status == NVML_SUCCESS)
        *memory = (nvmlMemory_v2_t){nvmlMemory_v2, first.total, 0, first.free, first.used};
    return status;
}

static nvmlReturn_t measure(nvmlDevice_t handle, enum device_metric metric, unsigned *value)
{
    const struct device_info *device = device_find(handle, value);
    return device ? from_driver(extension()->device_metric(device->host_ordinal, metric, value))
                  : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t api_nvmlDeviceGetUtilizationRates(nvmlDevice_t handle, nvmlUtilization_t *rates)
{
    nvmlReturn_t status =
        rates ? measure(handle, METRIC_GPU_UTILISATION, &rates->gpu) : NVML_ERROR_INVALID_ARGUMENT;
    return status == NVML_SUCCESS ? measure(handle, METRIC_MEMORY_UTILISATION, &rates->memory)
                                  : status;
}

nvmlReturn_t api_nvmlDeviceGetTemperature(nvmlDevice_t handle, nvmlTemperatureSensors_t sensor,
                                          unsigned *value)
{
    return sensor == NVML_TEMPERATURE_GPU ? measure(handle, METRIC_TEMPERATURE, value)
                                          : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t api_nvmlDeviceGetPowerUsage(nvmlDevice_t handle, unsigned *value)
{
    return measure(handle, METRIC_POWER, value);
}

nvmlReturn_t api_nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t handle, unsigned *value)
{
    return measure(handle, METRIC_POWER_LIMIT, value);
}

nvmlReturn_t api_nvmlDeviceGetPowerManagementLimit(nvmlDevice_t handle, unsigned *value)
{
    return measure(handle, METRIC_POWER_LIMIT, value);
}

nvmlReturn_t api_nvmlDeviceGetFanSpeed(nvmlDevice_t handle, unsigned *value)
{
    return measure(handle, METRIC_FAN_SPEED, value);
}

nvmlReturn_t api_nvmlDeviceGetBrand(nvmlDevice_t handle, nvmlBrandType_t *brand)
{
    return measure(handle, METRIC_BRAND, (unsigned *)brand);
}

/* A guest has no video engines. Monitors ask of every GPU, and expect this answer from some. */
nvmlReturn_t api_nvmlDeviceGetEncoderUtilization(nvmlDevice_t handle, unsigned *value,
                                                 unsigned *period)
{
    return device_find(handle, value) && period ? NVML_ERROR_NOT_SUPPORTED
                                                : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t api_nvmlDeviceGetDecoderUtilization(nvmlDevice_t handle, unsigned *value,
                                                 unsigned *period)
{
    return api_nvmlDeviceGetEncoderUtilization(handle, value, period);
}

/* Each version's record starts as the one before it does. */
static nvmlReturn_t list_processes(nvmlDevice_t handle, unsigned *count, void *processes,
                                   size_t record_size)
{
    const struct device_info *device = device_find(handle, count);
    if (!device)
        return NVML_ERROR_INVALID_ARGUMENT;
    struct device_process found[MOST_PROCESSES];
    struct device_processes_reply reply = {{found, sizeof found}};
    CUresult status = extension()->device_processes(device->host_ordinal, &reply);
    if (status != CUDA_SUCCESS)
        return from_driver(status);
    unsigned room = processes ? *count : 0;
    *count = reply.processes.size / sizeof *found;
    if (*count > room)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    /* The instance ids are for MIG, and all ones without it. */
    for (unsigned i = 0; i < *count; i++)
        memcpy((char *)processes + i * record_size,
               &(nvmlProcessInfo_t){found[i].pid, found[i].memory, UINT32_MAX, UINT32_MAX},
               record_size);
    return NVML_SUCCESS;
}

nvmlReturn_t api_nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t handle, unsigned *count,
                                                         nvmlProcessInfo_t *processes)
{
    return list_processes(handle, count, processes, sizeof *processes);
}

nvmlReturn_t api_nvmlDeviceGetComputeRunningProcesses(nvmlDevice_t handle, unsigned *count,
                                                      nvmlProcessInfo_v1_t *processes)
{
    return list_processes(handle, count, processes, sizeof *processes);
}

nvmlReturn_t api_nvmlDeviceGetComputeRunningProcesses_v2(nvmlDevice_t handle, unsigned *count,
                                                         nvmlProcessInfo_v2_t *processes)
{
    return api_nvmlDeviceGetComputeRunningProcesses_v3(handle, count, processes);
}

/* vgpu carries no graphics, so no process of a guest has a graphics context. */
nvmlReturn_t api_nvmlDeviceGetGraphicsRunningProcesses_v3(nvmlDevice_t handle, unsigned *count,
                                                          nvmlProcessInfo_t *processes)
{
    (void)processes;
    if (!device_find(handle, count))
        return NVML_ERROR_INVALID_ARGUMENT;
    *count = 0;
    return NVML_SUCCESS;
}

nvmlReturn_t api_nvmlDeviceGetGraphicsRunningProcesses_v2(nvmlDevice_t handle, unsigned *count,
                                                          nvmlProcessInfo_v2_t *processes)
{
    return api_nvmlDeviceGetGraphicsRunningProcesses_v3(handle, count, processes);
}
