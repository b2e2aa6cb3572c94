#include "host/worker/accounting/overhead.h"

#include <pthread.h>

#include "base/clock.h"
#include "host/worker/accounting/process_memory.h"
#include "host/worker/core/tenant.h"
#include "host/worker/driver/device.h"
#include "protocol/terms.h"

static struct overhead {
    unsigned contexts;
    uint64_t estimate;
    _Atomic uint64_t measured_at;
    struct charge charge, bare_context;
} overheads[MOST_DEVICES];

/* For those, and for process_memory.h. It is taken first. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* Changes share it. Under a quota, a measurement has it alone. */
static pthread_rwlock_t changes = PTHREAD_RWLOCK_INITIALIZER;
static atomic_bool is_measuring_alone;

void overhead_begin_change(void)
{
    pthread_rwlock_rdlock(&changes);
}

void overhead_end_change(void)
{
    pthread_rwlock_unlock(&changes);
}

/* Beyond what was created. False if NVML has no figure for this process. */
static bool measure(CUdevice device, uint64_t *taken)
{
    bool is_alone = quota_is_set();
    is_measuring_alone = is_alone;
    if (is_alone)
        pthread_rwlock_wrlock(&changes);
    uint64_t created = quota_created(device);
    *taken = 0;
    bool is_known = process_memory_read(device, taken);
    *taken -= min_u64(*taken, max_u64(created, quota_created(device)));
    if (is_alone)
        pthread_rwlock_unlock(&changes);
    is_measuring_alone = false;
    return is_known;
}

static uint64_t amount_due(CUdevice device, uint64_t estimate)
{
    uint64_t taken;
    measure(device, &taken);
    return max_u64(estimate, taken - min_u64(taken, overheads[device].bare_context.size));
}

static uint64_t used_by_all(CUdevice device)
{
    nvmlDevice_t monitored;
    nvmlMemory_t memory = {0};
    if (device_monitor(device, &monitored) == NVML_SUCCESS)
        backend.nvmlDeviceGetMemoryInfo(monitored, &memory);
    return memory.used;
}

static uint64_t measure_new_context(CUdevice device, uint64_t used_before)
{
    uint64_t taken;
    if (measure(device, &taken))
        return taken;
    process_memory_find_pid(device);
    if (measure(device, &taken))
        return taken;
    /* Others' allocations and frees are in this too, so it is believed only within bounds. */
    uint64_t used = used_by_all(device);
    return used > used_before ? min_u64(used - used_before, LARGEST_CONTEXT)
                              : quota_known_context_size(device);
}

static CUresult create_and_charge(struct call *call, CUdevice device, CUcontext *primary)
{
    struct charge *charge = &overheads[device].bare_context;
    /* So that a crowd of programs cannot fill the GPU with contexts that are then refused. */
    CUresult status = charge_set(call, charge, quota_known_context_size(device));
    if (status != CUDA_SUCCESS)
        return status;
    uint64_t used_before = used_by_all(device);
    status = backend.cuDevicePrimaryCtxRetain(primary, device);
    if (status != CUDA_SUCCESS)
        return call_fail(call, status,
                         "the host cannot create a context on GPU %d. Check its free memory and "
                         "compute mode with nvidia-smi.",
                         device);
    pthread_mutex_lock(&lock);
    status = charge_set(call, charge, measure_new_context(device, used_before));
    overheads[device].measured_at = clock_now();
    pthread_mutex_unlock(&lock);
    if (status != CUDA_SUCCESS) {
        backend.cuDevicePrimaryCtxRelease_v2(device);
        backend.cuDevicePrimaryCtxReset_v2(device);
    }
    return status;
}

CUresult overhead_create_primary(struct call *call, CUdevice device, CUcontext *primary)
{
    overheads[device].bare_context = (struct charge){CHARGE_CONTEXT, device, 0};
    bool is_locked = quota_lock_contexts();
    CUresult status = create_and_charge(call, device, primary);
    if (status != CUDA_SUCCESS)
        overhead_forget_primary(device);
    if (is_locked)
        quota_unlock_contexts();
    return status;
}

void overhead_forget_primary(CUdevice device)
{
    charge_force(&overheads[device].bare_context, 0);
}

void overhead_open(CUdevice device)
{
    struct overhead *overhead = &overheads[device];
    pthread_mutex_lock(&lock);
    if (!overhead->contexts++) {
        tenant.entry->contexts |= UINT64_C(1) << tenant_host_gpu((unsigned)device);
        overhead->charge = (struct charge){CHARGE_DEVICE, device, 0};
    }
    pthread_mutex_unlock(&lock);
}

void overhead_close(CUdevice device)
{
    struct overhead *overhead = &overheads[device];
    pthread_mutex_lock(&lock);
    if (!--overhead->contexts) {
        tenant.entry->contexts &= ~(UINT64_C(1) << tenant_host_gpu((unsigned)device));
        overhead->estimate = 0;
        charge_force(&overhead->charge, 0);
    }
    pthread_mutex_unlock(&lock);
}

CUresult overhead_admit(struct call *call, CUdevice device, uint64_t estimate)
{
    struct overhead *overhead = &overheads[device];
    pthread_mutex_lock(&lock);
    CUresult status =
        charge_set(call, &overhead->charge, amount_due(device, overhead->estimate + estimate));
    if (status == CUDA_SUCCESS)
        overhead->estimate += estimate;
    overhead->measured_at = clock_now();
    pthread_mutex_unlock(&lock);
    return status;
}

void overhead_withdraw(CUdevice device, uint64_t estimate)
{
    struct overhead *overhead = &overheads[device];
    pthread_mutex_lock(&lock);
    if (overhead->contexts) {
        overhead->estimate -= min_u64(estimate, overhead->estimate);
        charge_force(&overhead->charge, amount_due(device, overhead->estimate));
    }
    overhead->measured_at = clock_now();
    pthread_mutex_unlock(&lock);
}

static bool is_stale(CUdevice device)
{
    return quota_is_set() && clock_now() > overheads[device].measured_at + SECOND;
}

void overhead_refresh(CUdevice device)
{
    if (is_stale(device))
        overhead_withdraw(device, 0);
}

bool overhead_is_settled(CUdevice device)
{
    return !is_stale(device) && !is_measuring_alone;
}
