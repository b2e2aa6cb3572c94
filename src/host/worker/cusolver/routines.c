/*
 * Size queries and routines. The core has confined the operands by the problem's shapes. Whatever
 * else the library is pointed at is either confined here, or is the worker's own.
 */
#include <stdlib.h>

#include "api/cusolver/shapes.h"
#include "host/worker/accounting/gate.h"
#include "host/worker/accounting/quota.h"
#include "host/worker/cusolver/functions.h"
#include "host/worker/cusolver/options.h"
#include "host/worker/cusolver/read_back.h"
#include "host/worker/libraries/arguments.h"
#include "host/worker/libraries/jobs.h"

/* Enough for the eigenvalues of a general matrix of 16,000 rows of doubles. */
#define LARGEST_HOST_WORKSPACE (4 * GIB)

/* What the library reads and writes on the host, in whichever type it likes. */
struct host_room {
    union {
        float narrow;
        double wide;
    } bounds[2];
    int found;
    int64_t found64;
    double error;
};

static void point_at(struct host_room *room, struct solver_call *call)
{
    const struct solver_problem *problem = &call->problem;
    *room = (struct host_room){.bounds = {{.wide = problem->vl}, {.wide = problem->vu}}};
    if (solver_real_type(problem->type) == CUDA_R_32F) {
        room->bounds[0].narrow = (float)problem->vl;
        room->bounds[1].narrow = (float)problem->vu;
    }
    call->lowest = &room->bounds[0];
    call->highest = &room->bounds[1];
    call->found = &room->found;
    call->found64 = &room->found64;
    if (!call->errors && !SOLVER_TAKES_VALUE(problem, batch))
        call->errors = &room->error;
}

cusolverStatus_t solver_measure(cusolverDnHandle_t handle, const struct solver_problem *problem,
                                struct solver_sizes *sizes)
{
    if (!solver_is_well_formed(problem))
        return CUSOLVER_STATUS_INVALID_VALUE;
    struct solver_call call = {.problem = *problem};
    struct host_room room;
    point_at(&room, &call);
    for (int i = 0; i < SOLVER_OPERANDS; i++)
        call.operands[i] = (void *)NOWHERE;
    cusolverStatus_t status = options_begin(handle, &call);
    if (!status)
        status = functions_measure(handle, &call, sizes);
    options_end(&call);
    return status;
}

/* NULL has a meaning for some, so it stays unless a step from it could reach the worker. */
static bool confine(void **pointer, struct span bytes)
{
    uint64_t address = (uintptr_t)*pointer;
    if (!address && bytes.end <= (int64_t)GIB)
        return true;
    bool is_bounded = operand_confine(&address, bytes);
    *pointer = (void *)address;
    return is_bounded;
}

static bool check_operands(struct solver_call *call)
{
    struct solver_shapes shapes = solver_shapes_of(&call->problem);
    if (!solver_is_valid(&call->problem, &shapes))
        return false;
    for (int i = 0; i < SOLVER_OPERANDS; i++)
        if (!call->operands[i] && !confine(&call->operands[i], solver_span(&shapes.of[i])))
            return false;
    return true;
}

/* The library may use the workspace until its work is done. In a capture, that wait fails. */
static cusolverStatus_t run_with_host_work(cusolverDnHandle_t handle, struct solver_call *call,
                                           CUstream stream)
{
    if (!call->host_size)
        return functions_run(handle, call);
    if (call->host_size > LARGEST_HOST_WORKSPACE) {
        call_fail(library_job_call(), CUDA_ERROR_OUT_OF_MEMORY,
                  "cuSOLVER's %s needs over 4 GiB of the host's memory, which is vgpu's limit for "
                  "one call. Solve this problem on the CPU.",
                  solver_routine_of(&call->problem)->name);
        return CUSOLVER_STATUS_ALLOC_FAILED;
    }
    struct charge charge = {0};
    if (charge_set(library_job_call(), &charge, call->host_size) != CUDA_SUCCESS)
        return CUSOLVER_STATUS_ALLOC_FAILED;
    cusolverStatus_t status = CUSOLVER_STATUS_ALLOC_FAILED;
    if ((call->host_work = calloc(1, call->host_size))) {
        status = functions_run(handle, call);
        if (backend.cuStreamSynchronize(stream) != CUDA_SUCCESS && !status)
            status = CUSOLVER_STATUS_INTERNAL_ERROR;
    }
    free(call->host_work);
    charge_force(&charge, 0);
    return status;
}

static cusolverStatus_t run(cusolverDnHandle_t handle, struct solver_call *call, CUstream stream)
{
    struct solver_sizes needed;
    cusolverStatus_t status = functions_measure(handle, call, &needed);
    if (status)
        return status;
    wide bytes = (wide)max_u64(call->work_size, needed.device) * solver_work_unit(&call->problem);
    if (!confine(&call->work, span_of(bytes)))
        return CUSOLVER_STATUS_INVALID_VALUE;
    call->host_size = needed.host;
    return solver_waits(&call->problem) && backend.runs_kernels
               ? read_back_run(run_with_host_work, handle, call, stream, needed.device)
               : run_with_host_work(handle, call, stream);
}

cusolverStatus_t solver_run(cusolverDnHandle_t handle, const struct solver_problem *problem,
                            void *a, void *b, void *u, void *v, void *w, void *e, void *tau,
                            void *taup, void *pivots, void *info, void *work, size_t work_size,
                            struct solver_outcome *outcome, double *errors, int error_count,
                            int was_accepted)
{
    (void)was_accepted;
    struct solver_call call = {*problem,
                               {a, b, u, v, w, e, tau, taup, pivots, info},
                               .work = work,
                               .work_size = work_size,
                               .errors = errors};
    CUstream stream = library_call_stream();
    if (!check_operands(&call) || (errors && error_count != solver_batch(problem)))
        return CUSOLVER_STATUS_INVALID_VALUE;
    struct host_room room;
    point_at(&room, &call);
    struct meter *meter = gate_isolate_launch(stream);
    /* Work that is done by the time its mark is made would otherwise count for nothing. */
    bool is_timed = meter && solver_waits(problem) && meter_begin_own_work(meter, false);
    cusolverStatus_t status = options_begin(handle, &call);
    if (!status)
        status = run(handle, &call, stream);
    if (!status && outcome) {
        options_take_outcome(handle, &call, outcome);
        outcome->found = room.found | room.found64;
    }
    options_end(&call);
    if (is_timed)
        meter_end_own_work(meter);
    return status;
}
