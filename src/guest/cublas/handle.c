/* Handles, their settings, and the names of statuses. */
#include "guest/cublas/entry.h"

enum {
    WORKSPACE_ALIGNMENT = 256,
    /* The library for CUDA 12 stands for its last release. */
    LIBRARY_VERSION = VGPU_CUDA_MAJOR == 12 ? 120900 : CUBLAS_VERSION,
    RUNTIME_VERSION = VGPU_CUDA_MAJOR == 12 ? 12090 : CUDA_VERSION,
};

cublasStatus_t from_driver(CUresult status)
{
    switch (status) {
    case CUDA_SUCCESS:
        return CUBLAS_STATUS_SUCCESS;
    case CUDA_ERROR_OUT_OF_MEMORY:
        return CUBLAS_STATUS_ALLOC_FAILED;
    case CUDA_ERROR_NOT_SUPPORTED:
        return CUBLAS_STATUS_NOT_SUPPORTED;
    default:
        return CUBLAS_STATUS_EXECUTION_FAILED;
    }
}

bool take_scalar(const struct blas_state *state, const void *scalar, size_t size, uint64_t into[2])
{
    if (state->scalars_on_device)
        into[0] = (uintptr_t)scalar;
    else if (scalar)
        memcpy(into, scalar, size);
    return scalar;
}

cublasStatus_t bare_cublasCreate_v2(cublasHandle_t *handle)
{
    if (!handle)
        return CUBLAS_STATUS_INVALID_VALUE;
    uint64_t context;
    CUresult status = extension()->need_context(&context);
    if (status == CUDA_SUCCESS)
        status = extension()->blas_create((void **)handle);
    return status == CUDA_SUCCESS || status == CUDA_ERROR_OUT_OF_MEMORY
               ? from_driver(status)
               : CUBLAS_STATUS_NOT_INITIALIZED;
}

cublasStatus_t bare_cublasDestroy_v2(cublasHandle_t handle)
{
    return extension()->blas_state(handle) ? from_driver(extension()->blas_destroy(handle))
                                           : CUBLAS_STATUS_NOT_INITIALIZED;
}

static cublasStatus_t find(cublasHandle_t handle, bool valid, struct blas_state **state)
{
    *state = extension()->blas_state(handle);
    if (!*state)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    return valid ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t bare_cublasGetProperty(libraryPropertyType type, int *value)
{
    static const int parts[] = {[MAJOR_VERSION] = LIBRARY_VERSION / 10000,
                                [MINOR_VERSION] = LIBRARY_VERSION / 100 % 100,
                                [PATCH_LEVEL] = LIBRARY_VERSION % 100};
    if (!value || (unsigned)type >= COUNT_OF(parts))
        return CUBLAS_STATUS_INVALID_VALUE;
    *value = parts[type];
    return CUBLAS_STATUS_SUCCESS;
}

size_t bare_cublasGetCudartVersion(void)
{
    return RUNTIME_VERSION;
}

/* That of the host's cuBLAS, or with no handle, of this library's interface. */
cublasStatus_t bare_cublasGetVersion_v2(cublasHandle_t handle, int *version)
{
    if (!handle && version) {
        *version = LIBRARY_VERSION;
        return CUBLAS_STATUS_SUCCESS;
    }
    struct blas_state *state;
    cublasStatus_t status = find(handle, version, &state);
    if (status == CUBLAS_STATUS_SUCCESS)
        *version = state->version;
    return status;
}

cublasStatus_t bare_cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream)
{
    struct blas_state *state;
    cublasStatus_t status = find(handle, true, &state);
    if (status == CUBLAS_STATUS_SUCCESS)
        state->stream = stream;
    return status;
}

cublasStatus_t bare_cublasGetStream_v2(cublasHandle_t handle, cudaStream_t *stream)
{
    struct blas_state *state;
    cublasStatus_t status = find(handle, stream, &state);
    if (status == CUBLAS_STATUS_SUCCESS)
        *stream = state->stream;
    return status;
}

cublasStatus_t bare_cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode)
{
    unsigned plain = mode & ~CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
    struct blas_state *state;
    cublasStatus_t status = find(handle, plain <= CUBLAS_FP32_EMULATED_BF16X9_MATH, &state);
    if (status == CUBLAS_STATUS_SUCCESS)
        state->math_mode = mode;
    return status;
}

cublasStatus_t bare_cublasGetMathMode(cublasHandle_t handle, cublasMath_t *mode)
{
    struct blas_state *state;
    cublasStatus_t status = find(handle, mode, &state);
    if (status == CUBLAS_STATUS_SUCCESS)
        *mode = state->math_mode;
    return status;
}

cublasStatus_t bare_cublasSetPointerMode_v2(cublasHandle_t handle, cublasPointerMode_t mode)
{
    struct blas_state *state;
    cublasStatus_t status = find(handle, (unsigned)mode <= CUBLAS_POINTER_MODE_DEVICE, &state);
    if (status == CUBLAS_STATUS_SUCCESS)
        state->scalars_on_device = mode == CUBLAS_POINTER_MODE_DEVICE;
    return status;
}

cublasStatus_t bare_cublasGetPointerMode_v2(cublasHandle_t handle, cublasPointerMode_t *mode)
{
    struct blas_state *state;
    cublasStatus_t status = find(handle, mode, &state);
    if (status == CUBLAS_STATUS_SUCCESS)
        *mode = state->scalars_on_device ? CUBLAS_POINTER_MODE_DEVICE : CUBLAS_POINTER_MODE_HOST;
    return status;
}

/* The mode only permits atomics, so the host need not hear of it. */
cublasStatus_t bare_cublasSetAtomicsMode(cublasHandle_t handle, cublasAtomicsMode_t mode)
{
    struct blas_state *state;
    cublasStatus_t status = find(handle, (unsigned)mode <= CUBLAS_ATOMICS_ALLOWED, &state);
    if (status == CUBLAS_STATUS_SUCCESS)
        state->atomics_mode = mode;
    return status;
}

cublasStatus_t bare_cublasGetAtomicsMode(cublasHandle_t handle, cublasAtomicsMode_t *mode)
{
    struct blas_state *state;
    cublasStatus_t status = find(handle, mode, &state);
    if (status == CUBLAS_STATUS_SUCCESS)
        *mode = state->atomics_mode;
    return status;
}

/* The host's cuBLAS keeps to a workspace of its own, and leaves this one untouched. */
cublasStatus_t bare_cublasSetWorkspace_v2(cublasHandle_t handle, void *workspace, size_t size)
{
    (void)size;
    struct blas_state *state;
    return find(handle, (uintptr_t)workspace % WORKSPACE_ALIGNMENT == 0, &state);
}

const char *bare_cublasGetStatusName(cublasStatus_t status)
{
    return status_name(status) ? status_name(status) : "<unknown>";
}

const char *bare_cublasGetStatusString(cublasStatus_t status)
{
    return status_words(status) ? status_words(status) : "<unknown>";
}
