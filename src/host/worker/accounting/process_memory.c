#include "host/worker/accounting/process_memory.h"

#include <sys/random.h>
#include <unistd.h>

#include "host/launch.h"
#include "host/worker/core/tenant.h"
#include "host/worker/driver/device.h"

enum {
    MOST_TRIES = 8,
    MOST_GRANULES = 16,
};

struct listing {
    unsigned count;
    nvmlProcessInfo_t processes[MOST_LISTED_PROCESSES];
};

static struct listing listings[3];
static unsigned outside_pid;

static void list_processes(CUdevice device, struct listing *listing)
{
    nvmlDevice_t monitored;
    listing->count = COUNT_OF(listing->processes);
    if (device_monitor(device, &monitored) != NVML_SUCCESS ||
        backend.nvmlDeviceGetComputeRunningProcesses_v3(monitored, &listing->count,
                                                        listing->processes) != NVML_SUCCESS)
        listing->count = 0;
}

static bool look_up(const struct listing *listing, unsigned pid, uint64_t *bytes)
{
    for (unsigned i = 0; i < listing->count; i++) {
        uint64_t used = listing->processes[i].usedGpuMemory;
        if (listing->processes[i].pid == pid && used != (uint64_t)NVML_VALUE_NOT_AVAILABLE) {
            *bytes = used;
            return true;
        }
    }
    return false;
}

bool process_memory_read(CUdevice device, uint64_t *bytes)
{
    list_processes(device, listings);
    return look_up(listings, outside_pid ? outside_pid : (unsigned)getpid(), bytes);
}

/* The one process whose figure rises and falls with memory that is taken here for a moment, or 0.
 */
static unsigned find_follower(CUdevice device, uint64_t size)
{
    struct listing *before = &listings[0], *during = &listings[1], *after = &listings[2];
    CUmemAllocationProp kind = device_memory_kind(device);
    CUmemGenericAllocationHandle memory;
    list_processes(device, before);
    if (!before->count || backend.cuMemCreate(&memory, size, &kind, 0) != CUDA_SUCCESS)
        return 0;
    list_processes(device, during);
    backend.cuMemRelease(memory);
    list_processes(device, after);

    unsigned found = 0, followers = 0;
    for (unsigned i = 0; i < during->count; i++) {
        const nvmlProcessInfo_t *process = &during->processes[i];
        uint64_t first, last;
        if (look_up(before, process->pid, &first) && first + size == process->usedGpuMemory &&
            look_up(after, process->pid, &last) && last == first) {
            found = process->pid;
            followers++;
        }
    }
    return followers == 1 ? found : 0;
}

void process_memory_find_pid(CUdevice device)
{
    uint64_t granularity;
    if (device_granularity(device, &granularity) != CUDA_SUCCESS)
        return;
    /* Other workers may be doing the same, so each try has a size of its own, and two must agree.
     */
    uint8_t draws[MOST_TRIES] = {0};
    (void)!getrandom(draws, sizeof draws, 0);
    for (unsigned i = 0, last = 0; i < MOST_TRIES && !outside_pid; i++) {
        unsigned pid = find_follower(device, (1 + draws[i] % MOST_GRANULES) * granularity);
        if (pid && pid == last)
            tenant.entry->outside_pid = outside_pid = pid;
        last = pid ? pid : last;
    }
}
