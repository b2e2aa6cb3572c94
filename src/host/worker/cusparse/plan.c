#include "host/worker/cusparse/plan.h"

#include <stdlib.h>

#include "host/worker/core/context.h"
#include "host/worker/libraries/jobs.h"

cusparseStatus_t sparse_plan_open(struct sparse_plan *plan, int32_t routine)
{
    *plan = (struct sparse_plan){
        .routine = routine, .transposed = {CHARGE_DEVICE, library_job_call()->context->device, 0}};
    cusparseStatus_t status =
        sparse_is_block_solve(routine) ? own_handle_open(&plan->own) : CUSPARSE_STATUS_SUCCESS;
    return status ? status : sparse_state_open(routine, &plan->state);
}

cusparseStatus_t sparse_plan_close(struct sparse_plan *plan)
{
    own_handle_await(&plan->own);
    cusparseStatus_t status = sparse_state_close(plan->routine, plan->state);
    own_handle_close(&plan->own);
    sparse_descriptors_destroy(&plan->progress.problem, &plan->descriptors);
    if (plan->transposed.size)
        charge_force(&plan->transposed, 0);
    return status;
}

/* To transpose blocks, it keeps their offsets, their columns and a permutation. */
cusparseStatus_t sparse_plan_charge(struct sparse_plan *plan, const struct sparse_problem *problem)
{
    const struct sparse_operand *a = &problem->operands[SPARSE_A];
    if (!sparse_is_block_solve(plan->routine) || !problem->operations[0])
        return CUSPARSE_STATUS_SUCCESS;
    uint64_t size = max_u64(plan->transposed.size, (a->rows + 1 + 2 * a->count) * sizeof(int));
    return charge_set(library_job_call(), &plan->transposed, size) == CUDA_SUCCESS
               ? CUSPARSE_STATUS_SUCCESS
               : CUSPARSE_STATUS_ALLOC_FAILED;
}

cusparseStatus_t sparse_plan_create(sparse_plan_t *plan, cusparseHandle_t handle, int routine)
{
    (void)handle;
    if ((unsigned)routine >= SPARSE_ROUTINES || !sparse_routine_has(routine, HAS_PLAN))
        return CUSPARSE_STATUS_INVALID_VALUE;
    struct sparse_plan *made = malloc(sizeof *made);
    if (!made)
        return CUSPARSE_STATUS_ALLOC_FAILED;
    cusparseStatus_t status = sparse_plan_open(made, routine);
    if (status)
        sparse_plan_destroy(made);
    else
        *plan = made;
    return status;
}

cusparseStatus_t sparse_plan_destroy(sparse_plan_t plan)
{
    cusparseStatus_t status = sparse_plan_close(plan);
    free(plan);
    return status;
}
