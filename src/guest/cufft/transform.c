/* Runs a plan. As in NVIDIA's cuFFT, the plan decides the types, whichever call is used. */
#include "forwarders.h"
#include "guest/cufft/table.h"
#include "guest/extension.h"

/* A bit for all that the library's answer depends on besides the plan, or none if it is odd. */
static uint32_t manner_of(const struct plan *plan, uint64_t input, uint64_t output, int direction)
{
    if ((input | output) % plan->complex_size ||
        (direction != CUFFT_FORWARD && direction != CUFFT_INVERSE))
        return 0;
    return 1U << (2 * (input == output) + (direction == CUFFT_FORWARD));
}

static void note_accepted(cufftHandle handle, fft_plan_t remote, uint32_t manner)
{
    struct plan *plan = table_lock(handle);
    if (!plan)
        return;
    plan->accepted |= plan->remote == remote ? manner : 0;
    table_unlock(CUFFT_SUCCESS);
}

cufftResult bare_cufftXtExec(cufftHandle handle, void *input, void *output, int direction)
{
    struct plan plan;
    if (!table_read(handle, &plan) || !plan.remote)
        return CUFFT_INVALID_PLAN;
    if (!input || !output)
        return CUFFT_INVALID_VALUE;
    if (plan.work_size && !plan.work_area)
        return CUFFT_NO_WORKSPACE;
    uint64_t from = (uintptr_t)input, to = (uintptr_t)output;
    uint64_t work_area = plan.work_size ? (uintptr_t)plan.work_area : 0;
    if (extension()->find_on_device(&from) || extension()->find_on_device(&to) ||
        (work_area && extension()->find_on_device(&work_area)))
        return CUFFT_EXEC_FAILED;
    uint32_t manner = manner_of(&plan, from, to, direction);
    bool was_accepted = plan.accepted & manner;
    cufftResult status =
        forward_fft_run(plan.remote, from, to, work_area, direction, plan.stream, was_accepted);
    if (!status && !was_accepted)
        note_accepted(handle, plan.remote, manner);
    return status;
}

cufftResult bare_cufftExecC2C(cufftHandle plan, cufftComplex *input, cufftComplex *output,
                              int direction)
{
    return bare_cufftXtExec(plan, input, output, direction);
}

cufftResult bare_cufftExecZ2Z(cufftHandle plan, cufftDoubleComplex *input,
                              cufftDoubleComplex *output, int direction)
{
    return bare_cufftXtExec(plan, input, output, direction);
}

cufftResult bare_cufftExecR2C(cufftHandle plan, cufftReal *input, cufftComplex *output)
{
    return bare_cufftXtExec(plan, input, output, CUFFT_FORWARD);
}

cufftResult bare_cufftExecD2Z(cufftHandle plan, cufftDoubleReal *input, cufftDoubleComplex *output)
{
    return bare_cufftXtExec(plan, input, output, CUFFT_FORWARD);
}

cufftResult bare_cufftExecC2R(cufftHandle plan, cufftComplex *input, cufftReal *output)
{
    return bare_cufftXtExec(plan, input, output, CUFFT_INVERSE);
}

cufftResult bare_cufftExecZ2D(cufftHandle plan, cufftDoubleComplex *input, cufftDoubleReal *output)
{
    return bare_cufftXtExec(plan, input, output, CUFFT_INVERSE);
}
