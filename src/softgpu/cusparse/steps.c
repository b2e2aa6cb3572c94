/* Queues each step of a problem as one command, and waits for it if the program wants a count. */
#include <stdlib.h>

#include "api/cusparse/entry.h"
#include "softgpu/cusparse/handle.h"
#include "softgpu/cusparse/routines.h"
#include "softgpu/driver/core/log.h"
#include "softgpu/driver/order/stream.h"

enum {
    /* Nothing is kept in a buffer, but programs should go the way that they do on a GPU. */
    BUFFER_SIZE = 256
};

struct sparse_command {
    struct command command;
    struct sparse_problem problem;
    struct sparse_addresses addresses;
    enum sparse_step step;
    struct scalar alpha, beta;
    _Atomic int64_t count; /* the only part that running writes */
};

static sparse_routine *const routines[SPARSE_ROUTINES] = {
    [SPARSE_SOLVE_VECTOR] = sparse_solve,
    [SPARSE_SOLVE_MATRIX] = sparse_solve,
    [SPARSE_MULTIPLY_VECTOR] = sparse_multiply,
    [SPARSE_MULTIPLY_MATRIX] = sparse_multiply,
    [SPARSE_MULTIPLY_SPARSE] = sparse_multiply_sparse,
    [SPARSE_SAMPLE] = sparse_sample,
    [SPARSE_TO_DENSE] = sparse_to_dense,
    [SPARSE_FROM_DENSE] = sparse_from_dense,
    [SPARSE_GATHER] = sparse_gather,
    [SPARSE_SCATTER] = sparse_to_dense,
    [SPARSE_BLOCK_SOLVE_VECTOR] = sparse_solve,
    [SPARSE_BLOCK_SOLVE_MATRIX] = sparse_solve,
    [SPARSE_BLOCK_MULTIPLY_VECTOR] = sparse_multiply,
    [SPARSE_BLOCK_MULTIPLY_MATRIX] = sparse_multiply,
    [SPARSE_ADD] = sparse_add,
    [SPARSE_TRANSPOSE] = sparse_convert,
    [SPARSE_COMPRESS] = sparse_convert,
    [SPARSE_EXPAND] = sparse_convert,
    [SPARSE_SORT_BY_ROW] = sparse_sort,
    [SPARSE_SORT_BY_COLUMN] = sparse_sort,
    [SPARSE_COUNT_UP] = sparse_count_up,
};

static bool run_member(struct sparse_task *task)
{
    struct scratch scratch = {0};
    bool succeeded = routines[task->problem->routine](task, &scratch);
    free(scratch.a.items);
    free(scratch.b.items);
    free(scratch.c.items);
    free(scratch.column);
    return succeeded;
}

static void run_command(const struct command *command, struct context *context)
{
    struct sparse_command *queued = (struct sparse_command *)command;
    struct sparse_task task = {context, &queued->problem, &queued->addresses, .step = queued->step};
    if (!scalar_read(context, &queued->alpha, &task.alpha) ||
        !scalar_read(context, &queued->beta, &task.beta))
        return;
    if (task.step == STEP_FIND_PIVOT)
        task.count = queued->count;
    else
        for (; task.member < queued->problem.operands[SPARSE_C].batch; task.member++)
            if (!run_member(&task))
                return;
    queued->count = task.count;
    int32_t *result = queued->addresses.result ? (void *)task_reach(&task, queued->addresses.result,
                                                                    sizeof *result, 1, true)
                                               : NULL;
    if (result)
        *result = (int32_t)task.count;
}

cusparseStatus_t sparse_side_forget(void *kept)
{
    driver_lock();
    command_release(kept);
    driver_unlock(CUDA_SUCCESS);
    return CUSPARSE_STATUS_SUCCESS;
}

bool sparse_side_has_device_scalars(cusparseHandle_t handle)
{
    struct blas settings;
    return sparse_settings(handle, &settings) && settings.pointer_mode;
}

void sparse_side_explain(const char *unsupported)
{
    refuse(CUDA_ERROR_NOT_SUPPORTED, "%s is not supported. Use a host with a GPU", unsupported);
}

static bool can_compute(const struct sparse_problem *problem)
{
    if (!sparse_routine_has(problem->routine, IS_PRODUCT) && problem->routine != SPARSE_FROM_DENSE)
        return true;
    if (element_find(problem->operands[SPARSE_A].type))
        return true;
    sparse_side_explain("A 16-bit complex type in the software device's cuSPARSE");
    return false;
}

static bool take_scalars(const struct sparse_call *call, const struct blas *settings,
                         struct sparse_command *queued)
{
    const struct element *element = element_find(call->problem.compute_type);
    return queued->step != STEP_RUN ||
           ((!call->alpha || scalar_take(settings, element, call->alpha, &queued->alpha)) &&
            (!call->beta || scalar_take(settings, element, call->beta, &queued->beta)));
}

/* The caller gets a reference to what was queued, if it asks for one. */
static cusparseStatus_t submit(const struct blas *settings, const struct sparse_command *filled,
                               struct sparse_command **kept)
{
    struct sparse_command *queued = command_create(COMMAND_KERNEL, sizeof *queued, run_command);
    if (!queued)
        return CUSPARSE_STATUS_ALLOC_FAILED;
    struct command header = queued->command;
    memcpy(queued, filled, sizeof *queued);
    queued->command = header;
    if (kept)
        *kept = (struct sparse_command *)command_retain(&queued->command);
    return blas_submit(settings, &queued->command) ? CUSPARSE_STATUS_EXECUTION_FAILED
                                                   : CUSPARSE_STATUS_SUCCESS;
}

static cusparseStatus_t await(const struct blas *settings)
{
    return cuStreamSynchronize(settings->stream) ? CUSPARSE_STATUS_EXECUTION_FAILED
                                                 : CUSPARSE_STATUS_SUCCESS;
}

/* A solve with blocks keeps its latest command, which knows the pivot once it has run. */
static cusparseStatus_t find_pivot(const struct sparse_call *call, const struct blas *settings,
                                   struct sparse_command *filled, struct sparse_outcome *outcome)
{
    cusparseStatus_t status = await(settings);
    const struct sparse_command *latest = call->state->kept;
    int64_t pivot = latest ? (int64_t)latest->count : -1;
    filled->count = pivot;
    if (outcome)
        outcome->count = pivot;
    else if (!status)
        status = submit(settings, filled, NULL);
    return !status && pivot >= 0 ? CUSPARSE_STATUS_ZERO_PIVOT : status;
}

static cusparseStatus_t take_step(const struct sparse_call *call, const struct blas *settings,
                                  const struct sparse_command *filled,
                                  struct sparse_outcome *outcome)
{
    struct sparse_command *queued = NULL;
    bool is_kept = sparse_is_block_solve(call->problem.routine);
    cusparseStatus_t status = submit(settings, filled, outcome || is_kept ? &queued : NULL);
    if (!status && outcome && !(status = await(settings)))
        outcome->count = queued->count;
    void *finished = is_kept ? call->state->kept : queued;
    if (is_kept)
        call->state->kept = queued;
    if (finished)
        sparse_side_forget(finished);
    return status;
}

cusparseStatus_t sparse_side_step(const struct sparse_call *call, enum sparse_step step,
                                  struct sparse_outcome *outcome)
{
    struct blas settings;
    if (!sparse_settings(call->handle, &settings))
        return CUSPARSE_STATUS_INVALID_VALUE;
    if (!can_compute(&call->problem))
        return CUSPARSE_STATUS_NOT_SUPPORTED;
    if (step == STEP_MEASURE || step == STEP_MEASURE_PRODUCT) {
        bool needs_none = ONE_OF(call->problem.operands[SPARSE_A].format) & (AS_COO | AS_BSR);
        outcome->size = needs_none && !call->state ? 0 : BUFFER_SIZE;
        return CUSPARSE_STATUS_SUCCESS;
    }
    struct sparse_command filled = {.problem = call->problem,
                                    .addresses = call->addresses,
                                    .step = step,
                                    .count = sparse_is_block_solve(call->problem.routine) ? -1 : 0};
    if (!take_scalars(call, &settings, &filled))
        return CUSPARSE_STATUS_INVALID_VALUE;
    return step == STEP_FIND_PIVOT ? find_pivot(call, &settings, &filled, outcome)
                                   : take_step(call, &settings, &filled, outcome);
}
