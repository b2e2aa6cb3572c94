/* What NVML knows of a device, and the ledger of the tenant's share. None of it needs a context. */
#include "generated/handlers.h"
#include "host/worker/accounting/quota.h"
#include "host/worker/accounting/utilisation.h"
#include "host/worker/core/tenant.h"
#include "host/worker/driver/device.h"

static CUresult translate(struct call *call, nvmlReturn_t result)
{
    if (result == NVML_SUCCESS)
        return CUDA_SUCCESS;
    if (result == NVML_ERROR_NOT_SUPPORTED || result == NVML_ERROR_NO_PERMISSION)
        return CUDA_ERROR_NOT_SUPPORTED;
    return call_fail(call, CUDA_ERROR_UNKNOWN,
                     "NVML failed on the host with error %d. Check nvidia-smi there.", result);
}

static CUresult find(struct call *call, uint32_t ordinal, nvmlDevice_t *monitored)
{
    CUdevice device;
    CUresult status = device_get(ordinal, &device);
    return status == CUDA_SUCCESS ? translate(call, device_monitor(device, monitored)) : status;
}

CUresult handle_device_memory(struct call *call, const struct device_memory_request *request,
                              struct device_memory_reply *reply)
{
    nvmlDevice_t device;
    nvmlMemory_t memory = {0};
    CUresult status = find(call, request->device, &device);
    if (status == CUDA_SUCCESS)
        status = translate(call, backend.nvmlDeviceGetMemoryInfo(device, &memory));
    struct memory_view view = {memory.total, memory.free, memory.used};
    CUdevice numbered;
    if (device_get(request->device, &numbered) == CUDA_SUCCESS)
        view = quota_view(numbered, view);
    *reply = (struct device_memory_reply){view.total, view.free, view.used};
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
    case METRIC_BRAND:
        return backend.nvmlDeviceGetBrand(device, (nvmlBrandType_t *)value);
    default:
        return NVML_ERROR_NOT_SUPPORTED;
    }
}

CUresult handle_device_metric(struct call *call, const struct device_metric_request *request,
                              struct device_metric_reply *reply)
{
    nvmlDevice_t device;
    CUresult status = find(call, request->device, &device);
    /* A MIG device has no sensors of its own. */
    if (status == CUDA_SUCCESS)
        status = translate(call, measure(device_whole(device), request->metric, &reply->value));
    /* A backend may show a confined worker only itself. */
    if (status == CUDA_SUCCESS && request->metric == METRIC_GPU_UTILISATION && !reply->value)
        reply->value = utilisation_read(tenant_host_gpu(request->device));
    return status;
}

static const struct ledger_entry *with_free_context(unsigned gpu)
{
    const struct ledger_entry *entries = tenant.ledger->entries, *largest = entries;
    for (uint32_t i = 1; i < tenant.rules->entries; i++)
        if (entries[i].context_memory[gpu] > largest->context_memory[gpu])
            largest = &entries[i];
    return largest;
}

CUresult handle_device_processes(struct call *call, const struct device_processes_request *request,
                                 struct device_processes_reply *reply)
{
    (void)call;
    static struct device_process found[MOST_PROCESSES];
    CUdevice device;
    CUresult status = device_get(request->device, &device);
    if (status != CUDA_SUCCESS)
        return status;
    unsigned gpu = tenant_host_gpu(request->device), count = 0;
    const struct ledger_entry *first = with_free_context(gpu);
    for (uint32_t i = 0; i < tenant.rules->entries && count < COUNT_OF(found); i++) {
        const struct ledger_entry *entry = &tenant.ledger->entries[i];
        uint64_t memory = entry->memory[gpu] + (entry == first ? 0 : entry->context_memory[gpu]);
        if (memory || entry->contexts >> gpu & 1)
            found[count++] = (struct device_process){entry->guest_pid, memory};
    }
    reply->processes = (struct bytes){found, count * sizeof *found};
    return CUDA_SUCCESS;
}
