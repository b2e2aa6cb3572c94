/* A context's limits, some of which set device memory aside. */
#include "generated/handlers.h"
#include "host/worker/context.h"
#include "host/worker/overhead.h"

/* Past any device's memory, and far from overflow. */
#define LARGEST_COST (GIB << 20)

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

CUresult handle_context_set_limit(struct call *call,
                                  const struct context_set_limit_request *request)
{
    CUdevice device = call->context->device;
    size_t old;
    CUresult status = backend.cuCtxGetLimit(&old, request->limit);
    if (status != CUDA_SUCCESS)
        return status;
    uint64_t each = unit_cost(device, request->limit);
    uint64_t before = cost_of(old, each), after = cost_of(request->value, each);
    uint64_t rise = after - min_u64(after, before);
    status = rise ? overhead_admit(call, device, rise) : CUDA_SUCCESS;
    if (status != CUDA_SUCCESS)
        return status;

    status = backend.cuCtxSetLimit(request->limit, request->value);
    /* What the driver took may be more than the estimate. */
    if (status == CUDA_SUCCESS && request->value > old &&
        (status = overhead_admit(call, device, 0)) != CUDA_SUCCESS)
        backend.cuCtxSetLimit(request->limit, old);
    overhead_withdraw(device, status == CUDA_SUCCESS ? before - min_u64(before, after) : rise);
    return status;
}
