#include "host/worker/cusolver/read_back.h"

#include <stdlib.h>

#include "api/cusolver/shapes.h"
#include "host/worker/cuda/memory/guest_memory.h"
#include "host/worker/cuda/memory/private_memory.h"
#include "host/worker/libraries/jobs.h"

enum {
    /* A matrix of more rows is larger than the window. */
    MOST_PIVOTS = 1 << 19,
    PART_ALIGNMENT = 512,
};

static bool is_guests(const void *address, uint64_t size)
{
    struct rows rows = rows_packed((uintptr_t)address, size, 1);
    return rows_are_guests(&rows);
}

static bool copy_and_wait(const void *to, const void *from, uint64_t size, CUstream stream)
{
    CUresult status = backend.cuMemcpyAsync((uintptr_t)to, (uintptr_t)from, size, stream);
    return backend.cuStreamSynchronize(stream) == CUDA_SUCCESS && status == CUDA_SUCCESS;
}

/* They pass through the host, so that those that were checked are those that the library gets. */
static cusolverStatus_t take_pivots(struct solver_call *call, void *place, CUstream stream)
{
    int64_t count = call->problem.values.n;
    uint64_t size = count * sizeof(int64_t);
    if (count > MOST_PIVOTS || !is_guests(call->operands[SOLVER_PIVOTS], size))
        return CUSOLVER_STATUS_INVALID_VALUE;
    int64_t *pivots = calloc(1, size);
    if (!pivots)
        return CUSOLVER_STATUS_ALLOC_FAILED;
    bool has_come = copy_and_wait(pivots, call->operands[SOLVER_PIVOTS], size, stream);
    bool is_in_block = false, fit = has_come;
    for (int64_t i = 0; fit && i < count; i++)
        fit = solver_pivot_fits(&call->problem, pivots[i], &is_in_block);
    cusolverStatus_t status = CUSOLVER_STATUS_INTERNAL_ERROR;
    if (has_come && (!fit || is_in_block))
        status = CUSOLVER_STATUS_INVALID_VALUE;
    else if (has_come && copy_and_wait(place, pivots, size, stream))
        status = CUSOLVER_STATUS_SUCCESS;
    free(pivots);
    call->operands[SOLVER_PIVOTS] = place;
    return status;
}

/* An operand that is NULL or leads nowhere stays so, for the library to refuse or to fault on. */
cusolverStatus_t read_back_run(solver_runner *run, cusolverDnHandle_t handle,
                               struct solver_call *call, CUstream stream, uint64_t work_size)
{
    const struct solver_problem *p = &call->problem;
    void *info = call->operands[SOLVER_INFO];
    bool reads_pivots = p->routine == SOLVER_Xsytrs && call->operands[SOLVER_PIVOTS] && p->values.n;
    uint64_t info_size = max_u64(solver_batch(p), 1) * sizeof(int);
    uint64_t pivots_at = align_up(info_size, PART_ALIGNMENT);
    uint64_t work_at =
        align_up(pivots_at + (reads_pivots ? p->values.n * sizeof(int64_t) : 0), PART_ALIGNMENT);
    struct private_memory memory;
    if (private_memory_take(library_job_call(), work_at + work_size * solver_work_unit(p),
                            &memory) != CUDA_SUCCESS)
        return CUSOLVER_STATUS_ALLOC_FAILED;
    char *own = (char *)memory.address;
    bool has_info = is_guests(info, info_size);
    if (has_info)
        call->operands[SOLVER_INFO] = own;
    if (call->work)
        call->work = own + work_at;
    call->work_size = min_u64(call->work_size, work_size);
    cusolverStatus_t status =
        reads_pivots ? take_pivots(call, own + pivots_at, stream) : CUSOLVER_STATUS_SUCCESS;
    if (!status)
        status = run(handle, call, stream);
    bool has_ended = !status && has_info ? copy_and_wait(info, own, info_size, stream)
                                         : backend.cuStreamSynchronize(stream) == CUDA_SUCCESS;
    private_memory_give_back(&memory);
    return status || has_ended ? status : CUSOLVER_STATUS_INTERNAL_ERROR;
}
