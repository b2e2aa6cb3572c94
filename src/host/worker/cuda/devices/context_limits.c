/* A context's limits, some of which set memory aside. */
#include <pthread.h>
#include <stdlib.h>

#include "generated/handlers.h"
#include "host/worker/accounting/overhead.h"
#include "host/worker/accounting/print_buffer.h"
#include "host/worker/core/job.h"
#include "host/worker/cuda/streams/backlog.h"

/* Past any device's memory, and far from overflow. */
#define LARGEST_COST (GIB << 20)
/* CUDA's own limit. Past it, the value is at fault and not the memory. */
#define LARGEST_STACK (512 * KIB)

struct change {
    struct job job;
    struct context_set_limit_request request;
};

/* The memory that each unit of the limit takes. */
static uint64_t unit_cost(CUdevice device, CUlimit limit)
{
    if (limit != CU_LIMIT_STACK_SIZE)
        return limit == CU_LIMIT_MALLOC_HEAP_SIZE || limit == CU_LIMIT_PRINTF_FIFO_SIZE;
    int multiprocessors = 0, threads = 0;
    backend.cuDeviceGetAttribute(&multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
                                 device);
    backend.cuDeviceGetAttribute(&threads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR,
                                 device);
    return (uint64_t)multiprocessors * (uint64_t)threads;
}

static uint64_t cost_of(uint64_t units, uint64_t each)
{
    return each && units > LARGEST_COST / each ? LARGEST_COST : units * each;
}

CUresult handle_context_limit(struct call *call, const struct context_limit_request *request,
                              struct context_limit_reply *reply)
{
    (void)call;
    return backend.cuCtxGetLimit(&reply->value, request->limit);
}

/* What the driver has taken may be more than the estimate, and its limit not the one asked for. */
static CUresult admit_change(struct call *call, CUlimit limit, bool has_risen)
{
    CUdevice device = call->context->device;
    CUresult status = has_risen ? overhead_admit(call, device, 0) : CUDA_SUCCESS;
    if (status != CUDA_SUCCESS || limit != CU_LIMIT_PRINTF_FIFO_SIZE)
        return status;
    size_t size;
    status = backend.cuCtxGetLimit(&size, limit);
    return status == CUDA_SUCCESS ? print_buffer_charge(call, device, size) : status;
}

static CUresult change_limit(struct call *call, const struct context_set_limit_request *request)
{
    CUdevice device = call->context->device;
    size_t old;
    CUresult status = backend.cuCtxGetLimit(&old, request->limit);
    if (status != CUDA_SUCCESS)
        return status;
    if (request->limit == CU_LIMIT_STACK_SIZE && request->value > LARGEST_STACK)
        return CUDA_ERROR_INVALID_VALUE;
    uint64_t each = unit_cost(device, request->limit);
    uint64_t before = cost_of(old, each), after = cost_of(request->value, each);
    uint64_t rise = after - min_u64(after, before);
    status = rise ? overhead_admit(call, device, rise) : CUDA_SUCCESS;
    if (status != CUDA_SUCCESS)
        return status;

    status = backend.cuCtxSetLimit(request->limit, request->value);
    if (status == CUDA_SUCCESS &&
        (status = admit_change(call, request->limit, request->value > old)) != CUDA_SUCCESS)
        backend.cuCtxSetLimit(request->limit, old);
    overhead_withdraw(device, status == CUDA_SUCCESS ? before - min_u64(before, after) : rise);
    return status;
}

static CUresult run_change(struct job *job)
{
    static pthread_mutex_t locks[MOST_DEVICES];
    pthread_mutex_t *lock = &locks[job->call.context->device];
    pthread_mutex_lock(lock);
    CUresult status = change_limit(&job->call, &((struct change *)job)->request);
    pthread_mutex_unlock(lock);
    return status;
}

/* The driver may wait for running kernels. */
CUresult handle_context_set_limit(struct call *call,
                                  const struct context_set_limit_request *request)
{
    static const struct job_kind kind = {.run = run_change};
    struct change *change = malloc(sizeof *change);
    if (!change)
        return CUDA_ERROR_OUT_OF_MEMORY;
    change->request = *request;
    return job_start(&change->job, &kind, call);
}

ORDERINGS({MESSAGE_CONTEXT_SET_LIMIT, .standing = backlog_standing_beside_kernels})
