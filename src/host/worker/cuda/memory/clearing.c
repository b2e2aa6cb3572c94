#include "host/worker/cuda/memory/clearing.h"

#include <pthread.h>
#include <stdatomic.h>

#include "host/worker/accounting/overhead.h"
#include "host/worker/accounting/primary.h"
#include "host/worker/core/job.h"
#include "host/worker/core/release.h"
#include "host/worker/cuda/memory/secret_place.h"
#include "host/worker/cuda/memory/window.h"
#include "host/worker/cuda/streams/stream.h"
#include "host/worker/driver/device.h"
#include "protocol/terms.h"

/* Where memory is mapped while it is cleared. The place is a secret. */
static struct workbench {
    CUdeviceptr address;
    uint64_t size;
    struct range_map places;
} workbenches[MOST_DEVICES];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t place_freed = PTHREAD_COND_INITIALIZER;

static CUresult take_place(struct call *call, CUdevice device, struct range *place)
{
    struct workbench *workbench = &workbenches[device];
    uint64_t granularity;
    CUresult status = device_granularity(device, &granularity);
    pthread_mutex_lock(&lock);
    if (status == CUDA_SUCCESS && !workbench->address)
        status = secret_place_reserve(call, device, &workbench->address, &workbench->size);
    /* All that exists would fit, but the gaps between other jobs' places may be too small. */
    while (status == CUDA_SUCCESS && !range_map_place(&workbench->places, place, workbench->address,
                                                      workbench->size, granularity)) {
        if (workbench->places.root)
            pthread_cond_wait(&place_freed, &lock);
        else
            status = CUDA_ERROR_OUT_OF_MEMORY;
    }
    pthread_mutex_unlock(&lock);
    return status;
}

static void free_place(CUdevice device, struct range *place)
{
    pthread_mutex_lock(&lock);
    range_map_remove(&workbenches[device].places, place);
    pthread_mutex_unlock(&lock);
    pthread_cond_broadcast(&place_freed);
}

static CUresult fill_with_zeros(CUdeviceptr address, uint64_t size)
{
    CUstream stream;
    CUresult status = backend.cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, 0);
    if (status != CUDA_SUCCESS)
        return status;
    status = backend.cuMemsetD8Async(address, 0, size, stream);
    if (status == CUDA_SUCCESS)
        status = backend.cuStreamSynchronize(stream);
    backend.cuStreamDestroy_v2(stream);
    return status;
}

static CUresult map_and_fill(struct call *call, const struct new_memory *memory)
{
    CUdevice device = memory->charge->device;
    struct range place = {.size = memory->size};
    CUresult status = take_place(call, device, &place);
    if (status != CUDA_SUCCESS)
        return status;
    status = device_map(device, memory->physical, place.start, place.size);
    if (status == CUDA_SUCCESS) {
        status = fill_with_zeros(place.start, place.size);
        backend.cuMemUnmap(place.start, place.size);
    }
    free_place(device, &place);
    return status;
}

/* In turn, or a loop of allocations would get the GPU for nothing. */
static CUresult clear(struct call *call, const struct new_memory *memory, CUcontext primary)
{
    struct meter *meter;
    CUresult status = meter_open(memory->charge->device, primary, &meter);
    if (status != CUDA_SUCCESS)
        return status;
    /* The dispatcher has only just found the gate open. */
    if (!job_is_running_here())
        meter_begin_own_work(meter, false);
    else
        gate_enter_own(meter);
    status = backend.cuCtxSetCurrent(primary);
    if (status == CUDA_SUCCESS)
        status = map_and_fill(call, memory);
    meter_end_own_work(meter);
    meter_close(meter);
    return status;
}

static CUresult charge_and_create(struct call *call, struct new_memory *memory)
{
    CUmemAllocationProp kind = device_memory_kind(memory->charge->device);
    overhead_begin_change();
    CUresult status = charge_set(call, memory->charge, memory->size);
    if (status == CUDA_SUCCESS)
        status = backend.cuMemCreate(&memory->physical, memory->size, &kind, 0);
    if (status != CUDA_SUCCESS)
        charge_force(memory->charge, 0);
    overhead_end_change();
    return status;
}

/* Creations share it. One that has found memory short has it alone. */
static pthread_rwlock_t creations = PTHREAD_RWLOCK_INITIALIZER;
static atomic_uint short_creations;

/*
 * A later call may have taken the room, counting on memory that it freed and that is still on its
 * way out. So the second try comes after every release, and lets no other creation in between.
 */
static CUresult create_in_turn(struct call *call, struct new_memory *memory)
{
    pthread_rwlock_rdlock(&creations);
    CUresult status = charge_and_create(call, memory);
    pthread_rwlock_unlock(&creations);
    if (status != CUDA_ERROR_OUT_OF_MEMORY || !job_is_running_here())
        return status;
    short_creations++;
    pthread_rwlock_wrlock(&creations);
    releases_await_briefly();
    status = charge_and_create(call, memory);
    pthread_rwlock_unlock(&creations);
    short_creations--;
    return status;
}

bool cleared_memory_is_quick(const struct context *context, uint64_t size)
{
    return context && size <= LARGEST_QUICK_SIZE && !short_creations &&
           overhead_is_settled(context->device) && gate_admits_own(streams_of(context)->meter);
}

CUresult cleared_memory_create(struct call *call, struct new_memory *memory)
{
    CUdevice device = memory->charge->device;
    overhead_refresh(device);
    /* A guest needs no context to create memory, so it may have none on the device. */
    CUcontext primary;
    CUresult status = primary_retain(call, device, &primary);
    if (status != CUDA_SUCCESS)
        return status;
    status = create_in_turn(call, memory);
    if (status == CUDA_SUCCESS && (status = clear(call, memory, primary)) != CUDA_SUCCESS)
        cleared_memory_discard(memory);
    if (!call->context)
        backend.cuCtxSetCurrent(NULL);
    primary_release(device);
    return status;
}

void cleared_memory_discard(struct new_memory *memory)
{
    overhead_begin_change();
    backend.cuMemRelease(memory->physical);
    charge_force(memory->charge, 0);
    overhead_end_change();
}

CUresult cleared_memory_map(struct new_memory *memory, uint64_t address)
{
    CUresult status = device_map(memory->charge->device, memory->physical, address, memory->size);
    /* The mapping keeps the memory alive. */
    if (status == CUDA_SUCCESS)
        backend.cuMemRelease(memory->physical);
    else
        cleared_memory_discard(memory);
    return status;
}

void cleared_memory_unmap(uint64_t address, struct charge *charge)
{
    overhead_begin_change();
    /* A driver may refuse after a fault. The memory is then held, and charged, until we end. */
    if (backend.cuMemUnmap(address, charge->size) == CUDA_SUCCESS)
        charge_force(charge, 0);
    overhead_end_change();
}
