#include "cli/smi/nvml.h"

#include <fcntl.h>
#include <unistd.h>

#include "cli/nvml_library.h"
#include "cli/smi/fields.h"

enum {
    REPORT_VERSION = 1,
    MOST_PROCESSES = 1024,
};

static json_t *read_processes(nvmlDevice_t device)
{
    static nvmlProcessInfo_t processes[MOST_PROCESSES];
    unsigned count = MOST_PROCESSES;
    if (NVML(nvmlDeviceGetComputeRunningProcesses_v3)(device, &count, processes) != NVML_SUCCESS)
        return json_null();
    json_t *list = json_array();
    for (unsigned i = 0; i < count; i++) {
        uint64_t used = processes[i].usedGpuMemory;
        bool known = used != (uint64_t)NVML_VALUE_NOT_AVAILABLE;
        json_array_append_new(list, json_pack("{sI so}", "pid", (json_int_t)processes[i].pid,
                                              "used_memory",
                                              known ? json_integer(used / MIB) : json_null()));
    }
    return list;
}

static bool read_gpu(unsigned index, json_t *gpu)
{
    nvmlDevice_t device;
    if (NVML(nvmlDeviceGetHandleByIndex_v2)(index, &device) != NVML_SUCCESS)
        return false;
    for (const struct field *field = fields; field->name; field++) {
        void *function = nvml_library_find(field->function);
        json_t *value = NULL;
        nvmlReturn_t status =
            function ? field->read(field, function, device, &value) : NVML_ERROR_NOT_SUPPORTED;
        json_object_set(gpu, field->name, status == NVML_SUCCESS && value ? value : json_null());
        json_decref(value);
        if (status == NVML_ERROR_GPU_IS_LOST)
            return false;
    }
    json_object_set_new(gpu, "processes", read_processes(device));
    return true;
}

static json_t *read_report(void)
{
    char driver[NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE];
    int cuda;
    unsigned count;
    if (NVML(nvmlSystemGetDriverVersion)(driver, sizeof driver) != NVML_SUCCESS ||
        NVML(nvmlSystemGetCudaDriverVersion_v2)(&cuda) != NVML_SUCCESS ||
        NVML(nvmlDeviceGetCount_v2)(&count) != NVML_SUCCESS)
        return NULL;
    json_t *gpus = json_array();
    for (unsigned i = 0; i < count; i++) {
        json_array_append_new(gpus, json_object());
        if (!read_gpu(i, json_array_get(gpus, i))) {
            json_decref(gpus);
            return NULL;
        }
    }
    return json_pack("{si ss so so}", "version", REPORT_VERSION, "driver_version", driver,
                     "cuda_version", json_sprintf("%d.%d", cuda / 1000, cuda % 1000 / 10), "gpus",
                     gpus);
}

/* NVML names each unsupported function on stderr, which here is only a field with no value. */
static json_t *read_report_quietly(void)
{
    int saved = dup(STDERR_FILENO), nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    bool can_restore = saved >= 0 && nowhere >= 0;
    if (can_restore)
        dup2(nowhere, STDERR_FILENO);
    json_t *report = read_report();
    if (can_restore)
        dup2(saved, STDERR_FILENO);
    if (saved >= 0)
        close(saved);
    if (nowhere >= 0)
        close(nowhere);
    return report;
}

json_t *nvml_report(struct error *error)
{
    *error = (struct error){0};
    if (!nvml_library_load(error) || NVML(nvmlInit_v2)() != NVML_SUCCESS)
        return NULL;
    json_t *report = read_report_quietly();
    NVML(nvmlShutdown)();
    if (!report)
        fail(error, "the server stopped answering. Run \"vgpu doctor\".");
    return report;
}
