/* Every routine is one message, and so is every size query. A host workspace stays here, unused. */
#include <cuda.h>

#include "base/hash.h"
#include "forwarders.h"
#include "guest/accepted.h"
#include "guest/cusolver/options.h"
#include "guest/extension.h"

static double read_bound(const void *bound, cudaDataType type)
{
    return !bound ? 0 : type == CUDA_R_32F ? *(const float *)bound : *(const double *)bound;
}

static cusolverStatus_t complete(cusolverDnHandle_t handle, struct solver_call *call)
{
    struct solver_problem *problem = &call->problem;
    if (SOLVER_TAKES(problem, lowest) && problem->values.range == CUSOLVER_EIG_RANGE_V) {
        problem->vl = read_bound(call->lowest, solver_real_type(problem->type));
        problem->vu = read_bound(call->highest, solver_real_type(problem->type));
    }
    return options_gather(handle, call);
}

static cusolverStatus_t measure(cusolverDnHandle_t handle, struct solver_call *call)
{
    struct solver_sizes sizes;
    cusolverStatus_t status = complete(handle, call);
    if (status)
        return status;
    if (!call->needed_elements && !(call->needed_bytes && call->needed_host_bytes))
        return CUSOLVER_STATUS_INVALID_VALUE;
    status = forward_solver_measure(handle, &call->problem, &sizes);
    if (status)
        return status;
    if (call->needed_elements) {
        *call->needed_elements = (int)sizes.device;
    } else {
        *call->needed_bytes = sizes.device;
        *call->needed_host_bytes = sizes.host;
    }
    return CUSOLVER_STATUS_SUCCESS;
}

/* Whether it is there, and how it is aligned. */
static uint8_t blur(const void *address)
{
    return address ? 16 + (uintptr_t)address % 16 : 0;
}

/* Of all that the host's status rests on. */
static uint64_t hash_of(cusolverDnHandle_t handle, const struct solver_call *call)
{
    const struct device_info *device = extension()->device_of(handle);
    struct {
        struct solver_problem problem;
        uint64_t work_size;
        uint32_t device;
        uint8_t work, operands[SOLVER_OPERANDS + 1];
    } key = {
        call->problem, call->work_size, device ? device->host_ordinal : 0, blur(call->work), {0}};
    for (int i = 0; i < SOLVER_OPERANDS; i++)
        key.operands[i] = blur(call->operands[i]);
    return hash_bytes(&key, sizeof key);
}

/*
 * While the library waits, the worker serves no other thread and keeps its turn. So the earlier
 * work is waited for here. False if that has failed. In a capture, the library gives its own
 * refusal.
 */
static bool finish_earlier_work(cusolverDnHandle_t handle)
{
    cudaStream_t stream;
    CUstreamCaptureStatus capture;
    return forward_cusolverDnGetStream(handle, &stream) || cuStreamIsCapturing(stream, &capture) ||
           capture != CU_STREAM_CAPTURE_STATUS_NONE || !cuStreamSynchronize(stream);
}

/* A routine that waits may fail for what it finds in the matrix, so its status is always heard. */
static cusolverStatus_t run(cusolverDnHandle_t handle, struct solver_call *call)
{
    cusolverStatus_t status = complete(handle, call);
    if (status)
        return status;
    const struct solver_problem *problem = &call->problem;
    uint64_t hash = hash_of(handle, call);
    bool waits = solver_waits(problem), was_accepted = accepted_before(hash);
    if (waits && !finish_earlier_work(handle))
        return CUSOLVER_STATUS_EXECUTION_FAILED;
    struct solver_outcome outcome = {0};
    void **o = call->operands;
    status = forward_solver_run(handle, problem, o[SOLVER_A], o[SOLVER_B], o[SOLVER_U], o[SOLVER_V],
                                o[SOLVER_W], o[SOLVER_E], o[SOLVER_TAU], o[SOLVER_TAUP],
                                o[SOLVER_PIVOTS], o[SOLVER_INFO], call->work, call->work_size,
                                waits ? &outcome : NULL, call->errors,
                                call->errors ? (int)solver_batch(problem) : 0, was_accepted);
    if (status)
        return status;
    if (!was_accepted && !waits)
        accepted_note(hash);
    options_note_outcome(call, &outcome);
    if (call->found)
        *call->found = (int)outcome.found;
    if (call->found64)
        *call->found64 = outcome.found;
    return CUSOLVER_STATUS_SUCCESS;
}

#define RUNNER(function, ...) SOLVER_ENTRY(bare_##function, run, __VA_ARGS__)
#define MEASURER(function, ...) SOLVER_ENTRY(bare_##function, measure, __VA_ARGS__)
#define UNSIZED(...) SOLVER_RUNS(RUNNER, __VA_ARGS__)
#define SIZED(...) SOLVER_RUNS(RUNNER, __VA_ARGS__) SOLVER_QUERIES(MEASURER, __VA_ARGS__)
SOLVER_ROUTINES(SIZED, UNSIZED)
