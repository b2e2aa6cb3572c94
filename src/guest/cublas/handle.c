/* Handles, their settings, and the names of statuses. */
#include "guest/cublas/entry.h"

enum {
    /* cuBLAS promises that no call fails for lack of a larger one. */
    SUFFICIENT_WORKSPACE = 16 * KIB,
    /* It takes any value of these bits, whether or not it has a name. */
    MATH_MODE_BITS = 0x1f,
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
    case CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED:
        return CUBLAS_STATUS_INTERNAL_ERROR;
    default:
        return CUBLAS_STATUS_EXECUTION_FAILED;
    }
}

cublasStatus_t from_host(CUresult status, int verdict)
{
    return status == CUDA_SUCCESS ? (cublasStatus_t)verdict : from_driver(status);
}

struct blas_settings settings_for_call(const struct blas_state *state, bool is_doubtful)
{
    struct blas_settings settings = state->settings;
    settings.wants_verdict =
        is_doubtful || (settings.has_workspace && settings.workspace_size < SUFFICIENT_WORKSPACE);
    return settings;
}

bool take_scalar(const struct blas_state *state, const void *scalar, size_t size, uint64_t into[2])
{
    if (state->settings.scalars_on_device)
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
    if (!version)
        return CUBLAS_STATUS_INVALID_VALUE;
    if (!handle) {
        *version = LIBRARY_VERSION;
        return CUBLAS_STATUS_SUCCESS;
    }
    struct blas_state *state;
    cublasStatus_t status = find(handle, true, &state);
    if (status == CUBLAS_STATUS_SUCCESS)
        *version = state->version;
    return status;
}

cublasStatus_t bare_cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream)
{
    struct blas_state *state;
    cublasStatus_t status = find(handle, true, &state);
    if (status != CUBLAS_STATUS_SUCCESS)
        return status;
    state->stream = stream;
    /* Even the same stream takes the handle back to cuBLAS's own workspace. */
    state->settings.has_workspace = false;
    state->settings.workspace = state->settings.workspace_size = 0;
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
    struct blas_state *state;
    cublasStatus_t status = find(handle, (unsigned)mode <= MATH_MODE_BITS, &state);
    if (status == CUBLAS_STATUS_SUCCESS)
        state->settings.math_mode = mode;
    return status;
}

cublasStatus_t bare_cublasGetMathMode(cublasHandle_t handle, cublasMath_t *mode)
{
    struct blas_state *state;
    cublasStatus_t status = find(handle, mode, &state);
    if (status == CUBLAS_STATUS_SUCCESS)
        *mode = state->settings.math_mode;
    return status;
}

cublasStatus_t bare_cublasSetPointerMode_v2(cublasHandle_t handle, cublasPointerMode_t mode)
{
    struct blas_state *state;
    cublasStatus_t status = find(handle, (unsigned)mode <= CUBLAS_POINTER_MODE_DEVICE, &state);
    if (status == CUBLAS_STATUS_SUCCESS)
        state->settings.scalars_on_device = mode == CUBLAS_POINTER_MODE_DEVICE;
    return status;
}

cublasStatus_t bare_cublasGetPointerMode_v2(cublasHandle_t handle, cublasPointerMode_t *mode)
{
    struct blas_state *state;
    cublasStatus_t status = find(handle, mode, &state);
    if (status == CUBLAS_STATUS_SUCCESS)
        *mode = state->settings.scalars_on_device ? CUBLAS_POINTER_MODE_DEVICE
                                                  : CUBLAS_POINTER_MODE_HOST;
    return status;
}

cublasStatus_t bare_cublasSetAtomicsMode(cublasHandle_t handle, cublasAtomicsMode_t mode)
{
    struct blas_state *state;
    cublasStatus_t status = find(handle, (unsigned)mode <= CUBLAS_ATOMICS_ALLOWED, &state);
    if (status == CUBLAS_STATUS_SUCCESS)
        state->settings.atomics_mode = mode;
    return status;
}

cublasStatus_t bare_cublasGetAtomicsMode(cublasHandle_t handle, cublasAtomicsMode_t *mode)
{
    struct blas_state *state;
    cublasStatus_t status = find(handle, mode, &state);
    if (status == CUBLAS_STATUS_SUCCESS)
        *mode = state->settings.atomics_mode;
    return status;
}

cublasStatus_t bare_cublasSetSmCountTarget(cublasHandle_t handle, int count)
{
    struct blas_state *state;
    cublasStatus_t status = find(handle, count >= 0, &state);
    if (status != CUBLAS_STATUS_SUCCESS)
        return status;
    if (count > state->multiprocessors)
        return CUBLAS_STATUS_INVALID_VALUE;
    state->settings.sm_count_target = count;
    return status;
}

cublasStatus_t bare_cublasGetSmCountTarget(cublasHandle_t handle, int *count)
{
    struct blas_state *state;
    cublasStatus_t status = find(handle, count, &state);
    if (status == CUBLAS_STATUS_SUCCESS)
        *count = state->settings.sm_count_target;
    return status;
}

cublasStatus_t bare_cublasSetWorkspace_v2(cublasHandle_t handle, void *workspace, size_t size)
{
    struct blas_state *state;
    cublasStatus_t status = find(handle, true, &state);
    if (status != CUBLAS_STATUS_SUCCESS)
        return status;
    state->settings.has_workspace = true;
    state->settings.workspace = (uintptr_t)workspace;
    state->settings.workspace_size = size;
    return status;
}

const char *bare_cublasGetStatusName(cublasStatus_t status)
{
    return status_name(status);
}

const char *bare_cublasGetStatusString(cublasStatus_t status)
{
    return status_text(status);
}
