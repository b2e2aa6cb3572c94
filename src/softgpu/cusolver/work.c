#include "softgpu/cusolver/work.h"

#include <string.h>

#include "softgpu/cusolver/lapack.h"
#include "softgpu/driver/core/pool.h"
#include "softgpu/driver/core/variant.h"
#include "softgpu/driver/memory/memory.h"

struct solver_command {
    struct command command;
    struct solver_problem problem;
    struct operand operands[SOLVER_OPERANDS]; /* with no element where there is nothing to reach */
    uint64_t work, work_bytes;
    bool has_errors;
    double errors[];
};

static const struct error no_memory = {"the host has no memory left for a cuSOLVER routine"};

/* LAPACK trusts that its operands are apart and stay as it left them, so it only sees copies. */
static struct operand operand_of(const struct solver_shape *shape, const void *address)
{
    if (!shape->rows || !shape->columns || shape->flags & SHAPE_UNWANTED ||
        (shape->flags & SHAPE_OPTIONAL && !address))
        return (struct operand){0};
    unsigned flags = OPERAND_PRIVATE | (shape->flags & SHAPE_WRITTEN ? OPERAND_WRITTEN : 0);
    struct operand operand =
        matrix_operand(shape->type, address, shape->rows, shape->columns, shape->leading, flags);
    return shape->flags & SHAPE_LISTED ? indirect(operand) : strided(operand, shape->stride);
}

static bool take(const struct operand *operand, struct context *context, uint64_t index,
                 struct view *original, struct view *copy)
{
    const struct matrices *layout = &operand->layout;
    *original = *copy = (struct view){NULL, layout->element, 1};
    if (!layout->element)
        return true;
    original->bytes = matrices_reach(context, layout, index, operand->flags & OPERAND_WRITTEN);
    original->leading = layout->leading;
    *copy = *original;
    bool has_wide_integers = layout->element->type == CUDA_R_64I;
    if (!copy->bytes)
        return false;
    if (operand_gather(operand, has_wide_integers ? element_find(CUDA_R_32I) : layout->element,
                       copy))
        return true;
    context_fault(context, CUDA_ERROR_OUT_OF_MEMORY, &no_memory);
    return false;
}

static void run_member(struct solver_command *queued, struct context *context, uint64_t index)
{
    struct view originals[SOLVER_OPERANDS];
    struct member member = {.problem = &queued->problem, .context = context};
    /* Where a batch has one info, its first member sets it. */
    bool has_info = !index || queued->operands[SOLVER_INFO].layout.stride;
    int taken = 0, count = has_info ? SOLVER_OPERANDS : SOLVER_INFO;
    while (taken < count && take(&queued->operands[taken], context, index, &originals[taken],
                                 &member.operands[taken]))
        taken++;
    if (taken == count && !lapack_solve(&member))
        context_fault(context, CUDA_ERROR_OUT_OF_MEMORY, &no_memory);
    if (taken == SOLVER_OPERANDS)
        view_put(member.operands[SOLVER_INFO], 0, 0, member.info);
    if (queued->has_errors)
        queued->errors[index] = member.error;
    for (int i = 0; i < taken; i++)
        operand_scatter(&queued->operands[i], member.operands[i], originals[i]);
}

static void run_members(const void *job, struct context *context, uint64_t first, uint64_t count)
{
    for (uint64_t index = first; index < first + count && !context->stopped; index++)
        run_member((struct solver_command *)job, context, index);
}

static void run_command(const struct command *command, struct context *context)
{
    const struct solver_command *queued = (const struct solver_command *)command;
    if (!queued->work || !queued->work_bytes ||
        memory_access(context, context->device, "a cuSOLVER routine's workspace", queued->work,
                      queued->work_bytes, true))
        pool_run(context, run_members, queued, (uint64_t)solver_batch(&queued->problem));
}

static cusolverStatus_t submit_and_wait(const struct blas *settings, struct solver_command *queued,
                                        double *errors, size_t size)
{
    /* NVIDIA's routines differ in how they say that they cannot be captured. */
    if (cuStreamSynchronize(settings->stream) != CUDA_SUCCESS)
        return queued->problem.routine == SOLVER_gesvdj ? CUSOLVER_STATUS_EXECUTION_FAILED
                                                        : CUSOLVER_STATUS_INTERNAL_ERROR;
    if (blas_submit(settings, command_retain(&queued->command)) ||
        cuStreamSynchronize(settings->stream) != CUDA_SUCCESS)
        return CUSOLVER_STATUS_EXECUTION_FAILED;
    if (errors)
        memcpy(errors, queued->errors, size);
    return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t solver_submit(const struct blas *settings, const struct solver_call *call,
                               uint64_t work_size)
{
    const struct solver_problem *p = &call->problem;
    bool has_errors = SOLVER_TAKES(p, errors) && call->errors;
    size_t errors_size = has_errors ? solver_batch(p) * sizeof(double) : 0;
    struct solver_command *queued =
        command_create(COMMAND_KERNEL, sizeof *queued + errors_size, run_command);
    if (!queued)
        return CUSOLVER_STATUS_ALLOC_FAILED;
    queued->problem = *p;
    queued->work = (uintptr_t)call->work;
    queued->work_bytes = work_size * solver_work_unit(p);
    queued->has_errors = has_errors;
    memset(queued->errors, 0, errors_size);
    struct solver_shapes shapes = solver_shapes_of(p);
    for (int i = 0; i < SOLVER_OPERANDS; i++)
        queued->operands[i] = operand_of(&shapes.of[i], call->operands[i]);
    /* The null device has no results to wait for. */
    if (!solver_waits(p) || !variant.does_work)
        return blas_submit(settings, &queued->command) ? CUSOLVER_STATUS_EXECUTION_FAILED
                                                       : CUSOLVER_STATUS_SUCCESS;
    cusolverStatus_t status = submit_and_wait(settings, queued, call->errors, errors_size);
    driver_lock();
    command_release(&queued->command);
    driver_unlock(CUDA_SUCCESS);
    return status;
}
