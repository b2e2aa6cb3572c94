#include "host/worker/cusolver/options.h"

#include <pthread.h>

#include "generated/api/cusolver/host.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* The guest's library refuses to set a mode that the host's lacks. */
#define SET_MODE(function, mode) (!host_cusolver.function || !host_cusolver.function(handle, mode))

static bool set_modes(cusolverDnHandle_t handle, const struct solver_problem *problem)
{
    return SET_MODE(cusolverDnSetDeterministicMode, problem->determinism) &&
           SET_MODE(cusolverDnSetMathMode, problem->math) &&
           SET_MODE(cusolverDnSetEmulationStrategy, problem->emulation);
}

static cusolverStatus_t make_params(const int32_t *algorithms, cusolverDnParams_t *params)
{
    cusolverStatus_t status = host_cusolver.cusolverDnCreateParams(params);
    for (int i = 0; i < SOLVER_TUNABLE_FUNCTIONS && !status; i++)
        if (algorithms[i])
            status = (unsigned)algorithms[i] > CUSOLVER_ALG_2
                         ? CUSOLVER_STATUS_INVALID_VALUE
                         : host_cusolver.cusolverDnSetAdvOptions(*params, i, algorithms[i]);
    return status;
}

#define JACOBI(Name, name)                                                                      \
    static cusolverStatus_t make_##name(const struct solver_jacobi *wanted, name##Info_t *info) \
    {                                                                                           \
        cusolverStatus_t status = host_cusolver.cusolverDnCreate##Name##Info(info);             \
        if (!status)                                                                            \
            status = host_cusolver.cusolverDnX##name##SetTolerance(*info, wanted->tolerance);   \
        if (!status)                                                                            \
            status = host_cusolver.cusolverDnX##name##SetMaxSweeps(*info, wanted->most_sweeps); \
        if (!status && wanted->sorts >= 0)                                                      \
            status = host_cusolver.cusolverDnX##name##SetSortEig(*info, wanted->sorts);         \
        return status;                                                                          \
    }
JACOBI(Syevj, syevj)
JACOBI(Gesvdj, gesvdj)

cusolverStatus_t options_begin(cusolverDnHandle_t handle, struct solver_call *call)
{
    const struct solver_problem *problem = &call->problem;
    pthread_mutex_lock(&lock);
    if (!set_modes(handle, problem))
        return CUSOLVER_STATUS_INVALID_VALUE;
    if (SOLVER_TAKES(problem, syevj))
        return make_syevj(&problem->jacobi, &call->syevj);
    if (SOLVER_TAKES(problem, gesvdj))
        return make_gesvdj(&problem->jacobi, &call->gesvdj);
    return SOLVER_TAKES(problem, params) ? make_params(problem->algorithms, &call->params)
                                         : CUSOLVER_STATUS_SUCCESS;
}

void options_end(struct solver_call *call)
{
    if (call->syevj)
        host_cusolver.cusolverDnDestroySyevjInfo(call->syevj);
    if (call->gesvdj)
        host_cusolver.cusolverDnDestroyGesvdjInfo(call->gesvdj);
    if (call->params)
        host_cusolver.cusolverDnDestroyParams(call->params);
    pthread_mutex_unlock(&lock);
}

void options_take_outcome(cusolverDnHandle_t handle, const struct solver_call *call,
                          struct solver_outcome *outcome)
{
    int sweeps = 0;
    if (call->syevj) {
        host_cusolver.cusolverDnXsyevjGetResidual(handle, call->syevj, &outcome->residual);
        host_cusolver.cusolverDnXsyevjGetSweeps(handle, call->syevj, &sweeps);
    } else if (call->gesvdj) {
        host_cusolver.cusolverDnXgesvdjGetResidual(handle, call->gesvdj, &outcome->residual);
        host_cusolver.cusolverDnXgesvdjGetSweeps(handle, call->gesvdj, &sweeps);
    }
    outcome->sweeps = sweeps;
}
