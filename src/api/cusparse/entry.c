#include "api/cusparse/entry.h"

#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "implemented.h"

cusparseStatus_t bare_cusparseGetProperty(libraryPropertyType type, int *value)
{
    static const int parts[] = {[MAJOR_VERSION] = CUSPARSE_VER_MAJOR,
                                [MINOR_VERSION] = CUSPARSE_VER_MINOR,
                                [PATCH_LEVEL] = CUSPARSE_VER_PATCH};
    if (!value || (unsigned)type >= COUNT_OF(parts))
        return CUSPARSE_STATUS_INVALID_VALUE;
    *value = parts[type];
    return CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t sparse_state_create(void *result)
{
    if (!result)
        return CUSPARSE_STATUS_INVALID_VALUE;
    void *state = calloc(1, sizeof(struct sparse_state));
    memcpy(result, &state, sizeof state);
    return state ? CUSPARSE_STATUS_SUCCESS : CUSPARSE_STATUS_ALLOC_FAILED;
}

cusparseStatus_t sparse_state_destroy(void *state)
{
    void *kept = state ? ((struct sparse_state *)state)->kept : NULL;
    free(state);
    return kept ? sparse_side_forget(kept) : CUSPARSE_STATUS_SUCCESS;
}

void sparse_give(struct sparse_call *call, int place, struct sparse_descriptor descriptor)
{
    call->problem.operands[place] = descriptor.operand;
    memcpy(call->addresses.arrays[place], descriptor.arrays, sizeof descriptor.arrays);
}

/* The older routines take scalars only when they run. */
static bool lacks_scalars(const struct sparse_call *call, enum sparse_step step)
{
    int32_t routine = call->problem.routine;
    if (sparse_is_older(routine) && step != STEP_RUN)
        return false;
    return (sparse_routine_has(routine, IS_SOLVE | HAS_BETA) && !call->alpha) ||
           (sparse_routine_has(routine, HAS_BETA) && !call->beta);
}

static cusparseStatus_t check(const struct sparse_call *call, enum sparse_step step)
{
    const struct sparse_problem *problem = &call->problem;
    bool has_plan = sparse_routine_has(problem->routine, HAS_PLAN);
    if (!call->handle || (has_plan && !call->state) || lacks_scalars(call, step))
        return CUSPARSE_STATUS_INVALID_VALUE;
    cusparseStatus_t status = call->refusal ? call->refusal : sparse_check(problem, step);
    if (status == CUSPARSE_STATUS_NOT_SUPPORTED && problem->routine == SPARSE_MULTIPLY_SPARSE &&
        problem->algorithm > CUSPARSE_SPGEMM_ALG1)
        sparse_side_explain("cusparseSpGEMM with CUSPARSE_SPGEMM_ALG2 or ALG3");
    if (status || !has_plan || step <= STEP_ANALYSE)
        return status;
    return sparse_check_progress(&call->state->progress, problem, step);
}

cusparseStatus_t sparse_step(struct sparse_call call, enum sparse_step step, const void *buffer,
                             struct sparse_outcome *outcome)
{
    cusparseStatus_t status = check(&call, step);
    if (status)
        return status;
    call.addresses.buffer = (uintptr_t)buffer;
    status = sparse_side_step(&call, step, outcome);
    if (call.state)
        sparse_note_progress(&call.state->progress, &call.problem, step, status,
                             outcome ? outcome->count : 0);
    return status;
}

cusparseStatus_t sparse_size(struct sparse_call call, size_t *size)
{
    struct sparse_outcome outcome = {0};
    cusparseStatus_t status =
        size ? sparse_step(call, STEP_MEASURE, NULL, &outcome) : CUSPARSE_STATUS_INVALID_VALUE;
    if (!status)
        *size = outcome.size;
    return status;
}

cusparseStatus_t sparse_run(struct sparse_call call, const void *buffer)
{
    return sparse_step(call, STEP_RUN, buffer, NULL);
}

cusparseStatus_t sparse_count(struct sparse_call call, enum sparse_step step, const void *buffer,
                              int *count)
{
    if (!count)
        return CUSPARSE_STATUS_INVALID_VALUE;
    if (sparse_side_has_device_scalars(call.handle)) {
        call.addresses.result = (uintptr_t)count;
        return sparse_step(call, step, buffer, NULL);
    }
    struct sparse_outcome outcome = {0};
    cusparseStatus_t status = sparse_step(call, step, buffer, &outcome);
    if (!status || status == CUSPARSE_STATUS_ZERO_PIVOT)
        *count = (int)outcome.count;
    return status;
}
