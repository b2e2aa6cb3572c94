#include "guest/cusolver/options.h"

#include <string.h>

#include "forwarders.h"
#include "guest/descriptor.h"

#define PARAMS_TAG DESCRIPTOR_TAG('s', 'o', 1)
#define SYEVJ_TAG DESCRIPTOR_TAG('s', 'o', 2)
#define GESVDJ_TAG DESCRIPTOR_TAG('s', 'o', 3)

enum {
    USUAL_SWEEPS = 100
};

/* Each of the three types uses its own part. */
struct options {
    uint64_t tag;
    int32_t algorithms[SOLVER_TUNABLE_FUNCTIONS];
    struct solver_jacobi jacobi;
    struct solver_outcome outcome;
    bool was_batch;
};

static cusolverStatus_t create(void *handle, uint64_t tag)
{
    if (!handle)
        return CUSOLVER_STATUS_INVALID_VALUE;
    struct options *options = descriptor_new(tag, sizeof *options);
    if (!options)
        return CUSOLVER_STATUS_ALLOC_FAILED;
    options->jacobi = (struct solver_jacobi){.most_sweeps = USUAL_SWEEPS, .sorts = -1};
    *(void **)handle = options;
    return CUSOLVER_STATUS_SUCCESS;
}

static cusolverStatus_t destroy(void *handle, uint64_t tag)
{
    if (handle && !descriptor_of(handle, tag))
        return CUSOLVER_STATUS_INVALID_VALUE;
    descriptor_free(handle);
    return CUSOLVER_STATUS_SUCCESS;
}

static cusolverStatus_t set(void *handle, uint64_t tag, size_t offset, const void *value,
                            size_t size)
{
    char *options = descriptor_of(handle, tag);
    if (!options)
        return CUSOLVER_STATUS_INVALID_VALUE;
    memcpy(options + offset, value, size);
    return CUSOLVER_STATUS_SUCCESS;
}

#define SET(handle, tag, member, value) \
    set(handle, tag, offsetof(struct options, member), &(value), sizeof(value))

static cusolverStatus_t recall(void *handle, uint64_t tag, double *residual, int *sweeps)
{
    const struct options *options = descriptor_of(handle, tag);
    if (!options || (!residual && !sweeps))
        return CUSOLVER_STATUS_INVALID_VALUE;
    if (options->was_batch)
        return CUSOLVER_STATUS_NOT_SUPPORTED;
    if (residual)
        *residual = options->outcome.residual;
    else
        *sweeps = (int)options->outcome.sweeps;
    return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t bare_cusolverDnCreateParams(cusolverDnParams_t *params)
{
    return create(params, PARAMS_TAG);
}

cusolverStatus_t bare_cusolverDnDestroyParams(cusolverDnParams_t params)
{
    return destroy(params, PARAMS_TAG);
}

cusolverStatus_t bare_cusolverDnSetAdvOptions(cusolverDnParams_t params,
                                              cusolverDnFunction_t function,
                                              cusolverAlgMode_t algorithm)
{
    struct options *options = descriptor_of(params, PARAMS_TAG);
    if (!options || (unsigned)function >= SOLVER_TUNABLE_FUNCTIONS ||
        (unsigned)algorithm > CUSOLVER_ALG_2)
        return CUSOLVER_STATUS_INVALID_VALUE;
    options->algorithms[function] = algorithm;
    return CUSOLVER_STATUS_SUCCESS;
}

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): Type is one */
#define JACOBI(Name, name, Type, tag) \
    cusolverStatus_t bare_cusolverDnCreate##Name##Info(Type *info) \
    { return create(info, tag); } \
    cusolverStatus_t bare_cusolverDnDestroy##Name##Info(Type info) \
    { return destroy(info, tag); } \
    cusolverStatus_t bare_cusolverDnX##name##SetTolerance(Type info, double tolerance) \
    { return SET(info, tag, jacobi.tolerance, tolerance); } \
    cusolverStatus_t bare_cusolverDnX##name##SetMaxSweeps(Type info, int sweeps) \
    { return SET(info, tag, jacobi.most_sweeps, sweeps); } \
    cusolverStatus_t bare_cusolverDnX##name##SetSortEig(Type info, int sorts) \
    { return SET(info, tag, jacobi.sorts, (int){sorts != 0}); } \
    cusolverStatus_t bare_cusolverDnX##name##GetResidual(cusolverDnHandle_t handle, Type info, \
                                                         double *residual) \
    { return handle ? recall(info, tag, residual, NULL) : CUSOLVER_STATUS_NOT_INITIALIZED; } \
    cusolverStatus_t bare_cusolverDnX##name##GetSweeps(cusolverDnHandle_t handle, Type info, \
                                                       int *sweeps) \
    { return handle ? recall(info, tag, NULL, sweeps) : CUSOLVER_STATUS_NOT_INITIALIZED; }
/* NOLINTEND(bugprone-macro-parentheses) */

JACOBI(Syevj, syevj, syevjInfo_t, SYEVJ_TAG)
JACOBI(Gesvdj, gesvdj, gesvdjInfo_t, GESVDJ_TAG)
/* clang-format on */

static struct options *jacobi_of(const struct solver_call *call)
{
    return call->syevj ? descriptor_of(call->syevj, SYEVJ_TAG)
                       : descriptor_of(call->gesvdj, GESVDJ_TAG);
}

static cusolverStatus_t gather_modes(cusolverDnHandle_t handle, struct solver_problem *problem)
{
    cusolverDeterministicMode_t determinism;
    cusolverMathMode_t math;
    cudaEmulationStrategy_t emulation;
    if (forward_cusolverDnGetDeterministicMode(handle, &determinism) ||
        forward_cusolverDnGetMathMode(handle, &math) ||
        forward_cusolverDnGetEmulationStrategy(handle, &emulation))
        return CUSOLVER_STATUS_NOT_INITIALIZED;
    problem->determinism = determinism;
    problem->math = math;
    problem->emulation = emulation;
    return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t options_gather(cusolverDnHandle_t handle, struct solver_call *call)
{
    struct solver_problem *problem = &call->problem;
    cusolverStatus_t status = gather_modes(handle, problem);
    if (status)
        return status;
    const struct options *params = descriptor_of(call->params, PARAMS_TAG);
    const struct options *jacobi = jacobi_of(call);
    bool needs_jacobi = SOLVER_TAKES(problem, syevj) || SOLVER_TAKES(problem, gesvdj);
    if ((call->params && !params) || (needs_jacobi && !jacobi))
        return CUSOLVER_STATUS_INVALID_VALUE;
    if (params)
        memcpy(problem->algorithms, params->algorithms, sizeof problem->algorithms);
    if (jacobi)
        problem->jacobi = jacobi->jacobi;
    return CUSOLVER_STATUS_SUCCESS;
}

void options_note_outcome(const struct solver_call *call, const struct solver_outcome *outcome)
{
    struct options *options = jacobi_of(call);
    if (!options)
        return;
    options->outcome = *outcome;
    options->was_batch = SOLVER_TAKES_VALUE(&call->problem, batch);
}
