/*
 * A handle is one of cuBLAS's, which has a stream and has loaded OpenBLAS. Modes and options choose
 * among methods, or let one stop early. LAPACK has one method, which always runs to the end and
 * sorts, so they are only checked.
 */
#include <stdlib.h>

#include "softgpu/cusolver/api.h"

cusolverStatus_t solver_settings(cusolverDnHandle_t handle, struct blas *settings)
{
    return blas_settings((cublasHandle_t)handle, settings) ? CUSOLVER_STATUS_NOT_INITIALIZED
                                                           : CUSOLVER_STATUS_SUCCESS;
}

static cusolverStatus_t started_unless(cublasStatus_t status)
{
    return status ? CUSOLVER_STATUS_NOT_INITIALIZED : CUSOLVER_STATUS_SUCCESS;
}

static cusolverStatus_t valid_if(bool is_valid)
{
    return is_valid ? CUSOLVER_STATUS_SUCCESS : CUSOLVER_STATUS_INVALID_VALUE;
}

cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t *handle)
{
    return started_unless(cublasCreate((cublasHandle_t *)handle));
}

cusolverStatus_t cusolverDnDestroy(cusolverDnHandle_t handle)
{
    return started_unless(cublasDestroy((cublasHandle_t)handle));
}

cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, cudaStream_t stream)
{
    return started_unless(cublasSetStream((cublasHandle_t)handle, stream));
}

cusolverStatus_t cusolverDnGetStream(cusolverDnHandle_t handle, cudaStream_t *stream)
{
    struct blas settings;
    cusolverStatus_t status = solver_settings(handle, &settings);
    if (!status)
        *stream = settings.stream;
    return status;
}

cusolverStatus_t cusolverDnSetDeterministicMode(cusolverDnHandle_t handle,
                                                cusolverDeterministicMode_t mode)
{
    return valid_if(handle && (mode == CUSOLVER_DETERMINISTIC_RESULTS ||
                               mode == CUSOLVER_ALLOW_NON_DETERMINISTIC_RESULTS));
}

cusolverStatus_t cusolverDnSetMathMode(cusolverDnHandle_t handle, cusolverMathMode_t mode)
{
    return valid_if(handle &&
                    (mode == CUSOLVER_DEFAULT_MATH || mode == CUSOLVER_FP32_EMULATED_BF16X9_MATH));
}

cusolverStatus_t cusolverDnSetEmulationStrategy(cusolverDnHandle_t handle,
                                                cudaEmulationStrategy_t strategy)
{
    return valid_if(handle && strategy <= CUDA_EMULATION_STRATEGY_EAGER);
}

static cusolverStatus_t create(void *handle)
{
    void *made = malloc(1);
    *(void **)handle = made;
    return made ? CUSOLVER_STATUS_SUCCESS : CUSOLVER_STATUS_ALLOC_FAILED;
}

static cusolverStatus_t destroy(void *handle)
{
    free(handle);
    return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnSetAdvOptions(cusolverDnParams_t params, cusolverDnFunction_t function,
                                         cusolverAlgMode_t algorithm)
{
    return valid_if(params && function <= CUSOLVERDN_POTRF && algorithm <= CUSOLVER_ALG_2);
}

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): these are types */
#define OBJECT(Name, Type) \
    cusolverStatus_t cusolverDnCreate##Name(Type *made) { return create(made); } \
    cusolverStatus_t cusolverDnDestroy##Name(Type made) { return destroy(made); }
#define SETTER(function, Info, Value) \
    cusolverStatus_t function(Info info, Value value) { return (void)value, valid_if(info); }
/* No sweep is made, and LAPACK leaves nothing beside the diagonal. */
#define GETTER(function, Info, Value) \
    cusolverStatus_t function(cusolverDnHandle_t handle, Info info, Value *value) \
    { return *value = 0, valid_if(handle && info); }
#define JACOBI(Name, name) \
    OBJECT(Name##Info, name##Info_t) \
    SETTER(cusolverDnX##name##SetTolerance, name##Info_t, double) \
    SETTER(cusolverDnX##name##SetMaxSweeps, name##Info_t, int) \
    SETTER(cusolverDnX##name##SetSortEig, name##Info_t, int) \
    GETTER(cusolverDnX##name##GetResidual, name##Info_t, double) \
    GETTER(cusolverDnX##name##GetSweeps, name##Info_t, int)
/* NOLINTEND(bugprone-macro-parentheses) */

OBJECT(Params, cusolverDnParams_t)
JACOBI(Syevj, syevj)
JACOBI(Gesvdj, gesvdj)
/* clang-format on */
