/* cuFFT's handles, in the calls that the worker makes. */
#include "softgpu/cufft/transform.h"

#include "base/buffer.h"
#include "softgpu/driver/core/log.h"
#include "softgpu/driver/order/stream.h"

/* Its tables are in the host's RAM, and may take 160 bytes for each point. */
#define LONGEST_AXIS (1 << 22)

struct plan {
    bool is_open, brings_work_area;
    struct fft_shape shape; /* of rank 0 until it is made */
    CUstream stream;
    uint64_t work_area;
};

static struct buffer plans; /* a handle is its place, counted from 1 */

static struct plan *plan_at(cufftHandle handle)
{
    bool exists = handle > 0 && (size_t)handle <= plans.size / sizeof(struct plan);
    return exists ? (struct plan *)plans.data + handle - 1 : NULL;
}

static struct plan *lock_plan(cufftHandle handle)
{
    driver_lock();
    struct plan *plan = plan_at(handle);
    return plan && plan->is_open ? plan : NULL;
}

static cufftResult unlock_plan(const struct plan *plan, cufftResult status)
{
    driver_unlock(CUDA_SUCCESS);
    return plan ? status : CUFFT_INVALID_PLAN;
}

cufftResult cufftCreate(cufftHandle *handle)
{
    driver_lock();
    for (*handle = 1; plan_at(*handle) && plan_at(*handle)->is_open;)
        ++*handle;
    const struct plan fresh = {.is_open = true};
    if (plan_at(*handle))
        *plan_at(*handle) = fresh;
    bool has_place = plan_at(*handle) || buffer_append(&plans, &fresh, sizeof fresh);
    return unlock_plan(&fresh, has_place ? CUFFT_SUCCESS : CUFFT_ALLOC_FAILED);
}

cufftResult cufftDestroy(cufftHandle handle)
{
    struct plan *plan = lock_plan(handle);
    if (plan)
        plan->is_open = false;
    return unlock_plan(plan, CUFFT_SUCCESS);
}

cufftResult cufftSetAutoAllocation(cufftHandle handle, int is_automatic)
{
    struct plan *plan = lock_plan(handle);
    if (plan)
        plan->brings_work_area = !is_automatic;
    return unlock_plan(plan, CUFFT_SUCCESS);
}

cufftResult cufftSetWorkArea(cufftHandle handle, void *work_area)
{
    struct plan *plan = lock_plan(handle);
    if (plan)
        plan->work_area = (uintptr_t)work_area;
    return unlock_plan(plan, CUFFT_SUCCESS);
}

cufftResult cufftSetStream(cufftHandle handle, cudaStream_t stream)
{
    struct plan *plan = lock_plan(handle);
    if (plan)
        plan->stream = stream;
    return unlock_plan(plan, CUFFT_SUCCESS);
}

/* Patience only permits other kernels, and there is one here. */
cufftResult cufftSetPlanPropertyInt64(cufftHandle handle, cufftProperty property,
                                      const long long value)
{
    (void)value;
    bool is_known = property == NVFFT_PLAN_PROPERTY_INT64_PATIENT_JIT;
    return unlock_plan(lock_plan(handle), is_known ? CUFFT_SUCCESS : CUFFT_NOT_SUPPORTED);
}

static cufftResult unsupported(const char *what)
{
    refuse(CUDA_ERROR_NOT_SUPPORTED, "the software device's cuFFT has no %s. Use a host with a GPU",
           what);
    return CUFFT_NOT_SUPPORTED;
}

static cufftResult check_sizes(const struct fft_shape *shape)
{
    bool is_narrow = fft_complex_size(shape) < sizeof(cufftComplex);
    for (int i = 0; i < shape->rank; i++) {
        if (is_narrow && shape->sizes[i] & (shape->sizes[i] - 1))
            return CUFFT_NOT_SUPPORTED; /* as in NVIDIA's */
        if (shape->sizes[i] > LONGEST_AXIS)
            return unsupported("transform of more than 2^22 points along an axis");
    }
    return CUFFT_SUCCESS;
}

static cufftResult describe(struct fft_shape *shape, FFT_TYPED_PARAMETERS)
{
    *shape = (struct fft_shape){
        .batch = batch, .types = {input_type, output_type}, .execution_type = execution_type};
    cufftResult status = fft_describe(shape, rank, n, (const long long *[]){inembed, onembed},
                                      (long long[]){istride, ostride}, (long long[]){idist, odist});
    if (!status)
        status = check_sizes(shape);
    if (!status)
        *work_size = transform_work_size(shape);
    return status;
}

#define DESCRIBE(shape)                                                                    \
    describe(shape, rank, n, inembed, istride, idist, input_type, onembed, ostride, odist, \
             output_type, batch, work_size, execution_type)

cufftResult cufftXtGetSizeMany(cufftHandle handle, FFT_TYPED_PARAMETERS)
{
    struct fft_shape shape;
    cufftResult status = DESCRIBE(&shape);
    return unlock_plan(lock_plan(handle), status);
}

cufftResult cufftXtMakePlanMany(cufftHandle handle, FFT_TYPED_PARAMETERS)
{
    struct fft_shape shape;
    cufftResult status = DESCRIBE(&shape);
    struct plan *plan = lock_plan(handle);
    if (!plan || plan->shape.rank)
        return unlock_plan(plan, CUFFT_INVALID_PLAN);
    if (!status && *work_size && !plan->brings_work_area)
        status = unsupported("work areas of its own");
    if (!status)
        plan->shape = shape;
    return unlock_plan(plan, status);
}

static cufftResult check_transform(const struct transform *transform)
{
    const struct fft_shape *shape = &transform->shape;
    bool has_direction =
        (transform->direction == CUFFT_FORWARD && !fft_is_real(shape, FFT_OUTPUT)) ||
        (transform->direction == CUFFT_INVERSE && !fft_is_real(shape, FFT_INPUT));
    if (!has_direction || (transform->input | transform->output) % fft_complex_size(shape))
        return CUFFT_INVALID_VALUE;
    return transform_work_size(shape) && !transform->work_area ? CUFFT_NO_WORKSPACE : CUFFT_SUCCESS;
}

cufftResult cufftXtExec(cufftHandle handle, void *input, void *output, int direction)
{
    const struct plan *plan = lock_plan(handle);
    if (!plan || !plan->shape.rank)
        return unlock_plan(plan, CUFFT_INVALID_PLAN);
    struct transform transform = {plan->shape, (uintptr_t)input, (uintptr_t)output, plan->work_area,
                                  direction};
    struct stream *stream;
    cufftResult status = check_transform(&transform);
    if (!status && (stream_find(plan->stream, &stream) ||
                    stream_submit(stream, transform_command(&transform))))
        status = CUFFT_EXEC_FAILED;
    return unlock_plan(plan, status);
}
