#include "host/worker/overhead.h"

#include <unistd.h>

#include "base/clock.h"
#include "host/worker/books.h"
#include "host/worker/device.h"
#include "protocol/terms.h"

static struct overhead {
    unsigned contexts;
    uint64_t bare_context, estimate, measured_at;
    struct charge charge;
} overheads[MOST_DEVICES];

/* Beyond what was created. 0 if NVML does not show this process, as in some containers. */
static uint64_t measure(CUdevice device)
{
    static nvmlProcessInfo_t processes[MOST_PROCESSES];
    unsigned count = COUNT_OF(processes);
    nvmlDevice_t monitored;
    overheads[device].measured_at = clock_now();
    if (device_monitor(device, &monitored) != NVML_SUCCESS ||
        backend.nvmlDeviceGetComputeRunningProcesses_v3(monitored, &count, processes) !=
            NVML_SUCCESS)
        return 0;
    unsigned own = (unsigned)getpid();
    for (unsigned i = 0; i < count; i++) {
        uint64_t used = processes[i].usedGpuMemory;
        if (processes[i].pid == own && used != (uint64_t)NVML_VALUE_NOT_AVAILABLE)
            return used - min_u64(used, quota_created(device));
    }
    return 0;
}

static uint64_t amount_due(CUdevice device, uint64_t estimate)
{
    uint64_t taken = measure(device);
    return max_u64(estimate, taken - min_u64(taken, overheads[device].bare_context));
}

void overhead_open(CUdevice device)
{
    struct overhead *overhead = &overheads[device];
    if (overhead->contexts++)
        return;
    books.own->contexts |= UINT64_C(1) << books_gpu((unsigned)device);
    overhead->charge = (struct charge){CHARGE_DEVICE, device, 0};
    overhead->bare_context = measure(device);
}

void overhead_close(CUdevice device)
{
    struct overhead *overhead = &overheads[device];
    if (--overhead->contexts)
        return;
    books.own->contexts &= ~(UINT64_C(1) << books_gpu((unsigned)device));
    overhead->estimate = 0;
    charge_force(&overhead->charge, 0);
}

CUresult overhead_admit(struct call *call, CUdevice device, uint64_t estimate)
{
    struct overhead *overhead = &overheads[device];
    CUresult status =
        charge_set(call, &overhead->charge, amount_due(device, overhead->estimate + estimate));
    if (status == CUDA_SUCCESS)
        overhead->estimate += estimate;
    return status;
}

void overhead_withdraw(CUdevice device, uint64_t estimate)
{
    struct overhead *overhead = &overheads[device];
    if (!overhead->contexts)
        return;
    overhead->estimate -= min_u64(estimate, overhead->estimate);
    charge_force(&overhead->charge, amount_due(device, overhead->estimate));
}

void overhead_refresh(CUdevice device)
{
    if (quota_is_set() && clock_now() - overheads[device].measured_at > SECOND)
        overhead_withdraw(device, 0);
}
