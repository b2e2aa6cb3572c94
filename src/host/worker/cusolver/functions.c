#include "host/worker/cusolver/functions.h"

#include "generated/api/cusolver/host.h"
#include "host/worker/libraries/jobs.h"

static cusolverStatus_t refuse_missing(const char *function)
{
    call_fail(library_job_call(), CUDA_ERROR_NOT_SUPPORTED,
              "the host's cuSOLVER has no %s. Upgrade cuSOLVER on the host.", function);
    return CUSOLVER_STATUS_NOT_SUPPORTED;
}

#define CASE(function, id, T, data_type, words)                                        \
    if (call->problem.type == (int)(data_type))                                        \
        return host_cusolver.function                                                  \
                   ? host_cusolver.function(handle SOLVER_EACH(SOLVER_PASS, T, words)) \
                   : refuse_missing(#function);
#define CASES(list, forms, id, ...) \
    case SOLVER_##id:               \
        list(CASE, forms, id, __VA_ARGS__) break;
#define RUN(...) CASES(SOLVER_RUNS, __VA_ARGS__)
#define QUERY(...) CASES(SOLVER_QUERIES, __VA_ARGS__)
#define NO_QUERY(...)

static cusolverStatus_t query(cusolverDnHandle_t handle, const struct solver_call *call)
{
    int type_a = call->problem.type; /* a generic routine takes any */
    switch (call->problem.routine) {
        SOLVER_ROUTINES(QUERY, NO_QUERY)
    }
    return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t functions_measure(cusolverDnHandle_t handle, const struct solver_call *given,
                                   struct solver_sizes *sizes)
{
    int elements = 0;
    size_t bytes = 0, host_bytes = 0;
    struct solver_call call = *given;
    call.needed_elements = &elements;
    call.needed_bytes = &bytes;
    call.needed_host_bytes = &host_bytes;
    cusolverStatus_t status = query(handle, &call);
    *sizes = (struct solver_sizes){bytes + elements, host_bytes};
    return status;
}

cusolverStatus_t functions_run(cusolverDnHandle_t handle, const struct solver_call *call)
{
    int type_a = call->problem.type;
    switch (call->problem.routine) {
        SOLVER_ROUTINES(RUN, RUN)
    }
    return CUSOLVER_STATUS_INVALID_VALUE;
}
