/* The entry points of the routines and their size queries, and what is refused at the call. */
#include "softgpu/cusolver/lapack.h"
#include "softgpu/cusolver/work.h"
#include "softgpu/driver/core/log.h"
#include "softgpu/driver/core/variant.h"

enum {
    LARGEST_IN_JACOBI_BATCH = 32,
    SMALLEST_WORKSPACE = 32,
};

/* LAPACK works elsewhere. Some room is asked for and checked, as a GPU would need it. */
static struct solver_sizes sizes_of(const struct solver_problem *p)
{
    bool has_device_work = SOLVER_TAKES(p, work) && p->routine != SOLVER_Xsytrs;
    bool has_host_work = p->routine == SOLVER_Xgeev && variant.does_work;
    uint64_t size = SMALLEST_WORKSPACE + (uint16_t)p->values.n;
    return (struct solver_sizes){has_device_work ? size : 0, has_host_work ? size : 0};
}

static cusolverStatus_t measure(cusolverDnHandle_t handle, const struct solver_call *call)
{
    const struct solver_problem *p = &call->problem;
    cusolverStatus_t status = solver_settings(handle, &(struct blas){0});
    if (status)
        return status;
    if (!solver_is_well_formed(p) || (uint64_t)p->values.uplo > CUBLAS_FILL_MODE_UPPER)
        return CUSOLVER_STATUS_INVALID_VALUE;
    if (call->needed_elements) {
        *call->needed_elements = (int)sizes_of(p).device;
    } else {
        *call->needed_bytes = sizes_of(p).device;
        *call->needed_host_bytes = sizes_of(p).host;
    }
    return CUSOLVER_STATUS_SUCCESS;
}

/* What NVIDIA's library asks, beyond what the spans rest on. */
static bool is_acceptable(const struct solver_problem *p)
{
    const struct solver_values *v = &p->values;
    if (v->lda < 1 || solver_batch(p) < 1 ||
        (SOLVER_TAKES_VALUE(p, compute_type) && v->compute_type != p->type))
        return false;
    switch (solver_routine_of(p)->family) {
    case FAMILY_POTRS:
        return !v->batch || v->nrhs == 1;
    case FAMILY_ORMQR:
        return v->trans != (solver_is_real(p) ? CUBLAS_OP_C : CUBLAS_OP_T);
    case FAMILY_GESVD:
        return v->m >= v->n;
    case FAMILY_GESVDJ:
        return v->ldu >= v->m && v->ldv >= v->n &&
               (!v->batch || max_u64(v->m, v->n) <= LARGEST_IN_JACOBI_BATCH);
    default:
        return true;
    }
}

static cusolverStatus_t refuse_lack(const struct solver_problem *p, const char *what)
{
    refuse(CUDA_ERROR_NOT_SUPPORTED,
           "the software device's cuSOLVER lacks %s for %s. Use a host with a GPU", what,
           solver_routine_of(p)->name);
    return CUSOLVER_STATUS_NOT_SUPPORTED;
}

static cusolverStatus_t check(const struct solver_call *call)
{
    const struct solver_problem *p = &call->problem;
    struct solver_shapes shapes = solver_shapes_of(p);
    if (!solver_is_valid(p, &shapes) || !is_acceptable(p) || call->host_size < sizes_of(p).host)
        return CUSOLVER_STATUS_INVALID_VALUE;
    enum solver_family family = solver_routine_of(p)->family;
    if (family == FAMILY_GEBRD && p->values.m < p->values.n)
        return CUSOLVER_STATUS_NOT_SUPPORTED;
    if (!call->operands[SOLVER_INFO] || p->values.jobvl ||
        (!call->work && sizes_of(p).device && shapes.of[SOLVER_A].rows && p->values.n))
        return CUSOLVER_STATUS_INTERNAL_ERROR;
    if (SOLVER_TAKES_VALUE(p, range))
        return refuse_lack(p, "ranges of eigenvalues");
    if ((family == FAMILY_SYTRF || family == FAMILY_SYTRS) && !call->operands[SOLVER_PIVOTS])
        return refuse_lack(p, "the form without pivots");
    if (!variant.does_work || lapack_find(p))
        return CUSOLVER_STATUS_SUCCESS;
    refuse(CUDA_ERROR_NOT_SUPPORTED,
           "the host's OpenBLAS cannot do cuSOLVER's %s. Install a build that includes LAPACK",
           solver_routine_of(p)->name);
    return CUSOLVER_STATUS_NOT_SUPPORTED;
}

static cusolverStatus_t submit(cusolverDnHandle_t handle, const struct solver_call *call)
{
    struct blas settings;
    cusolverStatus_t status = solver_settings(handle, &settings);
    if (!status)
        status = check(call);
    return status ? status : solver_submit(&settings, call, sizes_of(&call->problem).device);
}

#define RUNNER(function, ...) SOLVER_ENTRY(function, submit, __VA_ARGS__)
#define MEASURER(function, ...) SOLVER_ENTRY(function, measure, __VA_ARGS__)
#define UNSIZED(...) SOLVER_RUNS(RUNNER, __VA_ARGS__)
#define SIZED(...) UNSIZED(__VA_ARGS__) SOLVER_QUERIES(MEASURER, __VA_ARGS__)
SOLVER_ROUTINES(SIZED, UNSIZED)
