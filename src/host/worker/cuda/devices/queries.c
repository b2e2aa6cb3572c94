/* A device's figures, from NVML, the driver and the tenant's ledger. */
#include <stdlib.h>

#include "generated/handlers.h"
#include "host/worker/accounting/overhead.h"
#include "host/worker/accounting/quota.h"
#include "host/worker/accounting/utilisation.h"
#include "host/worker/core/job.h"
#include "host/worker/core/release.h"
#include "host/worker/core/tenant.h"
#include "host/worker/driver/device.h"

struct query {
    struct job job;
    uint32_t ordinal, metric;
};

static CUresult start_query(struct call *call, const struct job_kind *kind, uint32_t ordinal,
                            uint32_t metric, bool is_quick)
{
    struct query *query = malloc(sizeof *query);
    if (!query)
        return CUDA_ERROR_OUT_OF_MEMORY;
    query->ordinal = ordinal;
    query->metric = metric;
    return job_do(&query->job, kind, call, is_quick);
}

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

static CUresult run_device_memory(struct job *job)
{
    uint32_t ordinal = ((struct query *)job)->ordinal;
    releases_await_briefly();
    nvmlDevice_t device;
    nvmlMemory_t memory = {0};
    CUresult status = find(&job->call, ordinal, &device);
    if (status == CUDA_SUCCESS)
        status = translate(&job->call, backend.nvmlDeviceGetMemoryInfo(device, &memory));
    struct memory_view view = {memory.total, memory.free, memory.used};
    CUdevice numbered;
    if (device_get(ordinal, &numbered) == CUDA_SUCCESS)
        view = quota_view(numbered, view);
    encode_device_memory_reply(call_begin_reply(&job->call),
                               &(struct device_memory_reply){view.total, view.free, view.used});
    return status;
}

CUresult handle_device_memory(struct call *call, const struct device_memory_request *request,
                              struct device_memory_reply *reply)
{
    (void)reply;
    static const struct job_kind kind = {.run = run_device_memory};
    return start_query(call, &kind, request->device, 0, false);
}

static CUresult run_memory_info(struct job *job)
{
    CUdevice device = job->call.context->device;
    releases_await_briefly();
    struct memory_view view = {0};
    CUresult status = backend.cuMemGetInfo_v2(&view.free, &view.total);
    overhead_refresh(device);
    view = quota_view(device, view);
    encode_memory_info_reply(call_begin_reply(&job->call),
                             &(struct memory_info_reply){view.free, view.total});
    return status;
}

CUresult handle_memory_info(struct call *call, const struct memory_info_request *request,
                            struct memory_info_reply *reply)
{
    (void)request, (void)reply;
    static const struct job_kind kind = {.run = run_memory_info};
    return start_query(call, &kind, 0, 0,
                       !releases_are_pending() && overhead_is_settled(call->context->device));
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

static CUresult run_metric(struct job *job)
{
    const struct query *query = (struct query *)job;
    struct device_metric_reply reply = {0};
    nvmlDevice_t device;
    CUresult status = find(&job->call, query->ordinal, &device);
    /* A MIG device has no sensors of its own. */
    if (status == CUDA_SUCCESS)
        status = translate(&job->call, measure(device_whole(device), query->metric, &reply.value));
    /* A backend may show a confined worker only itself. */
    if (status == CUDA_SUCCESS && query->metric == METRIC_GPU_UTILISATION && !reply.value)
        reply.value = utilisation_read(tenant_host_gpu(query->ordinal));
    encode_device_metric_reply(call_begin_reply(&job->call), &reply);
    return status;
}

CUresult handle_device_metric(struct call *call, const struct device_metric_request *request,
                              struct device_metric_reply *reply)
{
    (void)reply;
    static const struct job_kind kind = {.run = run_metric};
    return start_query(call, &kind, request->device, request->metric, false);
}

static const struct ledger_entry *with_free_context(unsigned gpu)
{
    const struct ledger_entry *entries = tenant.ledger->entries, *largest = entries;
    for (uint32_t i = 1; i < tenant.rules->entries; i++)
        if (entries[i].context_memory[gpu] > largest->context_memory[gpu])
            largest = &entries[i];
    return largest;
}

static CUresult run_processes(struct job *job)
{
    CUdevice device;
    releases_await_briefly();
    return device_get(((struct query *)job)->ordinal, &device);
}

static CUresult finish_processes(struct job *job, CUresult status)
{
    static struct device_process found[MOST_PROCESSES];
    if (status != CUDA_SUCCESS)
        return status;
    unsigned gpu = tenant_host_gpu(((struct query *)job)->ordinal), count = 0;
    const struct ledger_entry *first = with_free_context(gpu);
    for (uint32_t i = 0; i < tenant.rules->entries && count < COUNT_OF(found); i++) {
        const struct ledger_entry *entry = &tenant.ledger->entries[i];
        uint64_t memory = entry->memory[gpu] + (entry == first ? 0 : entry->context_memory[gpu]);
        if (memory || entry->contexts >> gpu & 1)
            found[count++] = (struct device_process){entry->guest_pid, memory};
    }
    encode_device_processes_reply(call_begin_reply(&job->call),
                                  &(struct device_processes_reply){{found, count * sizeof *found}});
    return CUDA_SUCCESS;
}

CUresult handle_device_processes(struct call *call, const struct device_processes_request *request,
                                 struct device_processes_reply *reply)
{
    (void)reply;
    static const struct job_kind kind = {.run = run_processes, .finish = finish_processes};
    return start_query(call, &kind, request->device, 0, !releases_are_pending());
}
