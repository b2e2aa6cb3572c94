#include "host/worker/survey.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "host/launch.h"
#include "host/sandbox/sandbox.h"
#include "host/worker/backend.h"

static bool survey_gpu(const char *uuid, uint32_t gpu, int fd, struct error *error)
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
        struct holding holding = {gpu, processes[i].pid, processes[i].usedGpuMemory};
        if (holding.memory != (uint64_t)NVML_VALUE_NOT_AVAILABLE &&
            write(fd, &holding, sizeof holding) != sizeof holding)
            return fail(error, "cannot write its findings: %s.", strerror(errno));
    }
    return true;
}

static bool survey_all(const char *backend_name, char **uuids, int fd, struct error *error)
{
    backend_keep_open(backend_name);
    if (!sandbox_enter(SANDBOX_WORKER, NULL, error) || !backend_load_nvml(backend_name, error))
        return false;
    /* One GPU's failure must not spare the others. */
    bool complete = true;
    for (uint32_t gpu = 0; uuids[gpu]; gpu++)
        complete &= survey_gpu(uuids[gpu], gpu, fd, error);
    return complete;
}

bool survey_write(const char *backend_name, char **uuids, int fd)
{
    struct error problem = {""};
    prctl(PR_SET_NAME, "vgpu-survey");
    lseek(fd, sizeof problem, SEEK_SET);
    bool complete = survey_all(backend_name, uuids, fd, &problem);
    return pwrite(fd, &problem, sizeof problem, 0) == sizeof problem && complete;
}
