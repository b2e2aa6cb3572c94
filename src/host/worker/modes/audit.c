#include "host/worker/modes/audit.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "host/launch.h"
#include "host/sandbox/sandbox.h"
#include "host/worker/driver/backend.h"

static bool list_gpu(const char *uuid, uint32_t gpu, int fd, struct error *error)
{
    static nvmlProcessInfo_t processes[MOST_LISTED_PROCESSES];
    unsigned count = COUNT_OF(processes);
    nvmlDevice_t device;
    nvmlReturn_t result = backend.nvmlDeviceGetHandleByUUID(uuid, &device);
    if (result == NVML_SUCCESS)
        result = backend.nvmlDeviceGetComputeRunningProcesses_v3(device, &count, processes);
    if (result != NVML_SUCCESS)
        return fail(error, "NVML cannot list the processes on GPU %u (error %d). Check nvidia-smi.",
                    gpu, result);
    for (unsigned i = 0; i < count; i++) {
        struct gpu_process process = {gpu, processes[i].pid, processes[i].usedGpuMemory};
        if (process.memory != (uint64_t)NVML_VALUE_NOT_AVAILABLE &&
            write(fd, &process, sizeof process) != sizeof process)
            return fail(error, "cannot write its findings: %s.", strerror(errno));
    }
    return true;
}

static bool list_all(const char *backend_name, char **uuids, int fd, struct error *error)
{
    backend_keep_open(backend_name);
    if (!sandbox_enter(SANDBOX_WORKER, NULL, error) || !backend_load_nvml(backend_name, error))
        return false;
    /* One GPU's failure must not spare the others. */
    bool complete = true;
    for (uint32_t gpu = 0; uuids[gpu]; gpu++)
        complete &= list_gpu(uuids[gpu], gpu, fd, error);
    return complete;
}

bool audit_write(const char *backend_name, char **uuids, int fd)
{
    struct error problem = {""};
    prctl(PR_SET_NAME, "vgpu-audit");
    lseek(fd, sizeof problem, SEEK_SET);
    bool complete = list_all(backend_name, uuids, fd, &problem);
    return pwrite(fd, &problem, sizeof problem, 0) == sizeof problem && complete;
}
