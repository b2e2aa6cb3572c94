#include "guest/cufft/plan.h"

#include "forwarders.h"
#include "guest/cufft/table.h"
#include "guest/extension.h"

cufftResult bare_cufftCreate(cufftHandle *handle)
{
    return handle ? table_add(handle) : CUFFT_INVALID_VALUE;
}

/* After a reset it is gone with the remote plan, and its address may be another allocation's. */
static void free_work_area(fft_plan_t remote, CUdeviceptr area)
{
    if (area && extension()->device_of(remote))
        cuMemFree(area);
}

static cufftResult discard(fft_plan_t remote, CUdeviceptr own_work_area)
{
    free_work_area(remote, own_work_area);
    cufftResult status = remote ? forward_fft_plan_destroy(remote) : CUFFT_SUCCESS;
    /* A reset has ended it already. */
    return status == CUFFT_INVALID_PLAN ? CUFFT_SUCCESS : status;
}

cufftResult bare_cufftDestroy(cufftHandle handle)
{
    struct plan *plan = table_lock(handle);
    if (!plan)
        return handle == CUFFT_PLAN_NULL ? CUFFT_SUCCESS : CUFFT_INVALID_PLAN;
    struct plan last = *plan;
    plan->is_open = false;
    table_unlock(CUFFT_SUCCESS);
    return discard(last.remote, last.own_work_area);
}

/* Another thread may have destroyed or made the plan meanwhile. */
static cufftResult adopt(cufftHandle handle, const struct plan *made)
{
    struct plan *plan = table_lock(handle);
    if (!plan)
        return CUFFT_INVALID_PLAN;
    if (plan->remote)
        return table_unlock(CUFFT_INVALID_PLAN);
    *plan = *made;
    return table_unlock(CUFFT_SUCCESS);
}

cufftResult plan_make(cufftHandle handle, struct fft_shape shape, size_t *work_size)
{
    struct plan plan;
    if (!table_read(handle, &plan) || plan.remote)
        return CUFFT_INVALID_PLAN;
    shape.is_patient = plan.is_patient;
    plan.complex_size = fft_complex_size(&shape);
    cufftResult status = forward_fft_plan_create(&plan.remote, &shape, &plan.work_size);
    if (status)
        return status;
    *work_size = plan.work_size;
    if (plan.work_size && !plan.brings_work_area) {
        status = cuMemAlloc(&plan.own_work_area, plan.work_size) ? CUFFT_ALLOC_FAILED : status;
        plan.work_area = (void *)plan.own_work_area;
    }
    if (!status)
        status = adopt(handle, &plan);
    if (status)
        discard(plan.remote, plan.own_work_area);
    return status;
}

cufftResult bare_cufftGetSize(cufftHandle handle, size_t *work_size)
{
    struct plan plan;
    if (!work_size)
        return CUFFT_INVALID_VALUE;
    if (!table_read(handle, &plan) || !plan.remote)
        return CUFFT_INVALID_PLAN;
    *work_size = plan.work_size;
    return CUFFT_SUCCESS;
}

cufftResult bare_cufftSetAutoAllocation(cufftHandle handle, int is_automatic)
{
    struct plan *plan = table_lock(handle);
    if (!plan)
        return CUFFT_INVALID_PLAN;
    plan->brings_work_area = !is_automatic;
    return table_unlock(CUFFT_SUCCESS);
}

cufftResult bare_cufftSetWorkArea(cufftHandle handle, void *work_area)
{
    struct plan *plan = table_lock(handle);
    if (!plan)
        return CUFFT_INVALID_PLAN;
    struct plan before = *plan;
    plan->work_area = work_area;
    plan->own_work_area = 0;
    table_unlock(CUFFT_SUCCESS);
    free_work_area(before.remote, before.own_work_area);
    return CUFFT_SUCCESS;
}

cufftResult bare_cufftSetStream(cufftHandle handle, cudaStream_t stream)
{
    struct plan *plan = table_lock(handle);
    if (!plan)
        return CUFFT_INVALID_PLAN;
    plan->stream = stream;
    return table_unlock(CUFFT_SUCCESS);
}

/* The number of threads is for plans over several GPUs. */
static cufftResult check_property(cufftProperty property)
{
    return property == NVFFT_PLAN_PROPERTY_INT64_PATIENT_JIT            ? CUFFT_SUCCESS
           : property == NVFFT_PLAN_PROPERTY_INT64_MAX_NUM_HOST_THREADS ? CUFFT_NOT_SUPPORTED
                                                                        : CUFFT_INVALID_VALUE;
}

cufftResult bare_cufftSetPlanPropertyInt64(cufftHandle handle, cufftProperty property,
                                           const long long value)
{
    struct plan *plan = table_lock(handle);
    if (!plan)
        return CUFFT_INVALID_PLAN;
    cufftResult status = plan->remote ? CUFFT_NOT_SUPPORTED : check_property(property);
    if (!status)
        plan->is_patient = value;
    return table_unlock(status);
}

cufftResult bare_cufftResetPlanProperty(cufftHandle handle, cufftProperty property)
{
    return bare_cufftSetPlanPropertyInt64(handle, property, 0);
}

cufftResult bare_cufftGetPlanPropertyInt64(cufftHandle handle, cufftProperty property,
                                           long long *value)
{
    struct plan plan;
    if (!table_read(handle, &plan))
        return CUFFT_INVALID_PLAN;
    cufftResult status = value ? check_property(property) : CUFFT_INVALID_VALUE;
    if (!status)
        *value = plan.is_patient;
    return status;
}
