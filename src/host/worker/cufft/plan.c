/* cuFFT's plans, each with the shape from which its operands' spans come. */
#include <stdlib.h>

#include "generated/api/cufft/host.h"
#include "host/worker/accounting/overhead.h"
#include "host/worker/core/context.h"
#include "host/worker/libraries/arguments.h"
#include "host/worker/libraries/jobs.h"

enum {
    LARGEST_RADIX = 127
};

struct fft_plan {
    cufftHandle library;
    struct fft_shape shape;
    size_t work_size;
    CUdevice device;
};

static bool has_large_factor(long long size)
{
    for (int radix = 2; radix <= LARGEST_RADIX; radix++)
        while (size % radix == 0)
            size /= radix;
    return size > 1;
}

/*
 * For a size with a large prime factor, cuFFT makes two tables of over twice that length. They may
 * be gigabytes, so they are charged before they are taken.
 */
static uint64_t size_of_tables(const struct fft_shape *shape)
{
    uint64_t total = 0;
    for (int i = 0; i < shape->rank; i++)
        if (has_large_factor(shape->sizes[i]))
            total += 4 * (uint64_t)shape->sizes[i] * fft_complex_size(shape);
    return total;
}

/* Makes a handle, and gives it to the planner. None is left after a failure. */
static cufftResult start(__typeof__(cufftXtMakePlanMany) *planner, struct fft_shape shape,
                         cufftHandle *handle, size_t *work_size)
{
    if (shape.is_patient && !host_cufft.cufftSetPlanPropertyInt64)
        return CUFFT_NOT_SUPPORTED;
    cufftResult status = host_cufft.cufftCreate(handle);
    if (status)
        return status;
    status = host_cufft.cufftSetAutoAllocation(*handle, false);
    if (!status && shape.is_patient)
        status = host_cufft.cufftSetPlanPropertyInt64(*handle,
                                                      NVFFT_PLAN_PROPERTY_INT64_PATIENT_JIT, true);
    struct fft_layout *in = &shape.layouts[FFT_INPUT], *out = &shape.layouts[FFT_OUTPUT];
    if (!shape.is_embedded)
        in->stride = in->distance = out->stride = out->distance = 1;
    if (!status)
        status = planner(*handle, shape.rank, shape.sizes, shape.is_embedded ? in->embed : NULL,
                         in->stride, in->distance, shape.types[FFT_INPUT],
                         shape.is_embedded ? out->embed : NULL, out->stride, out->distance,
                         shape.types[FFT_OUTPUT], shape.batch, work_size, shape.execution_type);
    if (status)
        host_cufft.cufftDestroy(*handle);
    return status;
}

/* With cufftXtMakePlanMany, or with cufftXtGetSizeMany, which makes the same tables for a moment.
 */
static cufftResult begin(struct fft_plan *plan, __typeof__(cufftXtMakePlanMany) *planner,
                         const struct fft_shape *shape)
{
    struct call *call = library_job_call();
    *plan = (struct fft_plan){.shape = *shape, .device = call->context->device};
    cufftResult status = fft_check(shape);
    if (status)
        return status;
    if (overhead_admit(call, plan->device, size_of_tables(shape)) != CUDA_SUCCESS)
        return CUFFT_ALLOC_FAILED;
    status = start(planner, *shape, &plan->library, &plan->work_size);
    if (status)
        overhead_withdraw(plan->device, size_of_tables(shape));
    return status;
}

static cufftResult end(const struct fft_plan *plan)
{
    cufftResult status = host_cufft.cufftDestroy(plan->library);
    overhead_withdraw(plan->device, size_of_tables(&plan->shape));
    return status;
}

cufftResult fft_measure(const struct fft_shape *shape, size_t *work_size)
{
    struct fft_plan plan;
    cufftResult status = begin(&plan, host_cufft.cufftXtGetSizeMany, shape);
    *work_size = plan.work_size;
    return status ? status : end(&plan);
}

cufftResult fft_plan_create(fft_plan_t *made, const struct fft_shape *shape, size_t *work_size)
{
    struct fft_plan *plan = malloc(sizeof *plan);
    cufftResult status =
        plan ? begin(plan, host_cufft.cufftXtMakePlanMany, shape) : CUFFT_ALLOC_FAILED;
    if (status) {
        free(plan);
        return status;
    }
    *work_size = plan->work_size;
    *made = plan;
    return CUFFT_SUCCESS;
}

cufftResult fft_plan_destroy(fft_plan_t plan)
{
    cufftResult status = end(plan);
    free(plan);
    return status;
}

/* In place, the two must stay one address: it is the guest's for both spans, or for neither. */
static bool confine_signals(const struct fft_shape *shape, uint64_t *input, uint64_t *output)
{
    bool is_in_place = *input == *output;
    struct span read = fft_bytes(shape, FFT_INPUT, is_in_place);
    struct span written = fft_bytes(shape, FFT_OUTPUT, is_in_place);
    if (is_in_place)
        read = written = read.end > written.end ? read : written;
    return operand_confine(input, read) && operand_confine(output, written);
}

cufftResult fft_run(fft_plan_t plan, uint64_t input, uint64_t output, uint64_t work_area,
                    int direction, cudaStream_t stream, int was_accepted)
{
    (void)was_accepted;
    if (!confine_signals(&plan->shape, &input, &output) ||
        !operand_confine(&work_area, span_of(plan->work_size)))
        return CUFFT_INVALID_VALUE;
    cufftResult status = host_cufft.cufftSetStream(plan->library, stream);
    if (!status && plan->work_size)
        status = host_cufft.cufftSetWorkArea(plan->library, (void *)work_area);
    return status ? status
                  : host_cufft.cufftXtExec(plan->library, (void *)input, (void *)output, direction);
}
