#include "host/worker/modes/probe.h"

#include <unistd.h>

#include "base/resident.h"
#include "host/worker/driver/backend.h"
#include "host/worker/driver/hmm.h"
#include "host/worker/libraries/library.h"
#include "host/worker/modes/device_files.h"

static const char empty_kernel[] = ".version 7.0\n.target sm_52\n.address_size 64\n"
                                   ".visible .entry probe() { ret; }\n";

static bool succeeded(CUresult status, const char *failure, struct probe_report *report)
{
    return status == CUDA_SUCCESS || fail(&report->problem, "%s (%s). Check nvidia-smi.", failure,
                                          backend_error_name(status));
}

static bool find_device(CUdevice *device, struct probe_report *report)
{
    CUresult status = backend.cuDeviceGet(device, 0);
    if (status == CUDA_SUCCESS)
        status = backend.cuDeviceGetName(report->device, sizeof report->device, *device);
    return succeeded(status, "the driver shows no device", report);
}

static CUresult identify(CUdevice device, struct gpu_identity *identity)
{
    int domain = 0, bus = 0, slot = 0;
    CUresult status = backend.cuDeviceGetUuid_v2((CUuuid *)identity->uuid, device);
    if (status == CUDA_SUCCESS)
        status = backend.cuDeviceGetAttribute(&domain, CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID, device);
    if (status == CUDA_SUCCESS)
        status = backend.cuDeviceGetAttribute(&bus, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, device);
    if (status == CUDA_SUCCESS)
        status = backend.cuDeviceGetAttribute(&slot, CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID, device);
    identity->domain = domain;
    identity->bus = bus;
    identity->device = slot;
    return status;
}

static bool list_gpus(struct probe_report *report)
{
    struct host_gpus *gpus = &report->gpus;
    int count = 0;
    CUresult status = backend.cuDeviceGetCount(&count);
    gpus->count = min_u64(count, COUNT_OF(gpus->at));
    for (unsigned i = 0; i < gpus->count && status == CUDA_SUCCESS; i++) {
        CUdevice device;
        status = backend.cuDeviceGet(&device, (int)i);
        if (status == CUDA_SUCCESS)
            status = identify(device, &gpus->at[i].identity);
        if (status == CUDA_SUCCESS)
            status = backend.cuDeviceTotalMem_v2(&gpus->at[i].memory, device);
        if (status == CUDA_SUCCESS && !device_files_find(device, &gpus->at[i], &report->problem))
            return false;
    }
    return succeeded(status, "the driver cannot list its devices", report);
}

static bool make_context(CUdevice device, struct probe_report *report)
{
    CUcontext context;
    CUresult status = backend.cuDevicePrimaryCtxRetain(&context, device);
    if (status == CUDA_SUCCESS)
        status = backend.cuCtxSetCurrent(context);
    return succeeded(status, "the driver cannot make a context", report);
}

enum probe_status probe_backend(const char *name, struct probe_report *report)
{
    CUdevice device;
    CUmodule module;
    if (!backend_load(name, &report->problem) || !find_device(&device, report) ||
        !list_gpus(report))
        return PROBE_NO_DEVICE;
    if (!hmm_check(&report->problem))
        return PROBE_PAGEABLE_ACCESS;
    if (!make_context(device, report))
        return PROBE_NO_CONTEXT;
    report->worker_ram = resident_read(getpid()).own;
    if (!succeeded(backend.cuModuleLoadDataEx(&module, empty_kernel, 0, NULL, NULL),
                   "the driver cannot compile PTX", report))
        return PROBE_NO_COMPILER;
    return libraries_load_expected(&report->problem) ? PROBE_WORKS : PROBE_NO_LIBRARY;
}
