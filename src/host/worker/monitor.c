/* What NVML knows of a device. None of it needs a context. */
#include "base/uuid.h"
#include "generated/handlers.h"
#include "host/worker/device.h"
#include "host/worker/siblings.h"

static CUresult translate(struct call *call, nvmlReturn_t result)
{
    if (result == NVML_SUCCESS)
        return CUDA_SUCCESS;
    if (result == NVML_ERROR_NOT_SUPPORTED || result == NVML_ERROR_NO_PERMISSION)
        return CUDA_ERROR_NOT_SUPPORTED;
    return call_fail(call, CUDA_ERROR_UNKNOWN,
                     "NVML failed on the host with error %d. Check nvidia-smi there.", result);
}

/* CUDA and NVML number devices differently. */
static CUresult find(struct call *call, uint32_t ordinal, nvmlDevice_t *monitored)
{
    CUdevice device;
    CUuuid uuid;
    CUresult status = device_get(ordinal, &device);
    if (status == CUDA_SUCCESS)
        status = backend.cuDeviceGetUuid_v2(&uuid, device);
    if (status != CUDA_SUCCESS)
        return status;
    char name[UUID_TEXT_SIZE];
    uuid_format((const uint8_t *)uuid.bytes, name);
    return translate(call, backend.nvmlDeviceGetHandleByUUID(name, monitored));
}

CUresult handle_device_memory(struct call *call, const struct device_memory_request *request,
                              struct device_memory_reply *reply)
{
    nvmlDevice_t device;
    nvmlMemory_t memory = {0};
    CUresult status = find(call, request->device, &device);
    if (status == CUDA_SUCCESS)
        status = translate(call, backend.nvmlDeviceGetMemoryInfo(device, &memory));
    *reply = (struct device_memory_reply){memory.total, memory.free, memory.used};
    return status;
}

static nvmlReturn_t measure(nvmlDevice_t device, enum device_metric metric, unsigned *value)
{
    switch (metric) {
    case METRIC_GPU_UTILISATION:
    case METRIC_MEMORY_UTILISATION: {
        nvmlUtilization_t rates = {0};
        nvmlReturn_t result = backend.nvmlDeviceGetUtilizationRates(device, &rates);
        *value = metric == METRIC_GPU_UTILISATION ? rates.gpu : rates.memory;
        return result;
    }
    case METRIC_TEMPERATURE:
        return backend.nvmlDeviceGetTemperature(device, NVML_TEMPERATURE_GPU, value);
    case METRIC_POWER:
        return backend.nvmlDeviceGetPowerUsage(device, value);
    case METRIC_POWER_LIMIT:
        return backend.nvmlDeviceGetEnforcedPowerLimit(device, value);
    case METRIC_FAN_SPEED:
        return backend.nvmlDeviceGetFanSpeed(device, value);
    default:
        return NVML_ERROR_NOT_SUPPORTED;
    }
}

CUresult handle_device_metric(struct call *call, const struct device_metric_request *request,
                              struct device_metric_reply *reply)
{
    nvmlDevice_t device;
    CUresult status = find(call, request->device, &device);
    return status == CUDA_SUCCESS ? translate(call, measure(device, request->metric, &reply->value))
                                  : status;
}

CUresult handle_device_processes(struct call *call, const struct device_processes_request *request,
                                 struct device_processes_reply *reply)
{
    static nvmlProcessInfo_t all[MOST_PROCESSES];
    static struct device_process own[MOST_PROCESSES];
    unsigned count = COUNT_OF(all), shown = 0;
    nvmlDevice_t device;
    CUresult status = find(call, request->device, &device);
    if (status == CUDA_SUCCESS)
        status =
            translate(call, backend.nvmlDeviceGetComputeRunningProcesses_v3(device, &count, all));
    for (unsigned i = 0; i < count && status == CUDA_SUCCESS; i++) {
        uint32_t pid;
        if (siblings_guest_pid(all[i].pid, &pid))
            own[shown++] = (struct device_process){pid, all[i].usedGpuMemory};
    }
    reply->processes = (struct bytes){own, shown * sizeof *own};
    return status;
}
