#include "softgpu/cusparse/handle.h"

#include <stdlib.h>

#include "softgpu/driver/order/stream.h"

static const struct handle_kind sparse_kind = {.dispose = free};

cusparseStatus_t cusparseCreate(cusparseHandle_t *handle)
{
    if (!handle)
        return CUSPARSE_STATUS_INVALID_VALUE;
    struct context *context;
    driver_lock();
    CUresult result = context_current(&context);
    struct blas *settings = result ? NULL : calloc(1, sizeof *settings);
    *handle = settings ? handle_open(&sparse_kind, NULL, settings) : NULL;
    if (driver_unlock(result))
        return CUSPARSE_STATUS_NOT_INITIALIZED;
    return *handle ? CUSPARSE_STATUS_SUCCESS : CUSPARSE_STATUS_ALLOC_FAILED;
}

static struct blas *lock(cusparseHandle_t handle)
{
    driver_lock();
    return handle_find(&sparse_kind, NULL, handle);
}

static cusparseStatus_t unlock(bool succeeded)
{
    driver_unlock(CUDA_SUCCESS);
    return succeeded ? CUSPARSE_STATUS_SUCCESS : CUSPARSE_STATUS_INVALID_VALUE;
}

cusparseStatus_t cusparseDestroy(cusparseHandle_t handle)
{
    bool found = lock(handle);
    if (found)
        handle_close(handle);
    return unlock(found || !handle);
}

cusparseStatus_t cusparseSetStream(cusparseHandle_t handle, cudaStream_t stream)
{
    struct blas *settings = lock(handle);
    if (settings)
        settings->stream = stream;
    return unlock(settings);
}

cusparseStatus_t cusparseSetPointerMode(cusparseHandle_t handle, cusparsePointerMode_t mode)
{
    struct blas *settings = lock(handle);
    bool is_valid = settings && (unsigned)mode <= CUSPARSE_POINTER_MODE_DEVICE;
    if (is_valid)
        settings->pointer_mode = mode ? CUBLAS_POINTER_MODE_DEVICE : CUBLAS_POINTER_MODE_HOST;
    return unlock(is_valid);
}

bool sparse_settings(cusparseHandle_t handle, struct blas *settings)
{
    const struct blas *found = lock(handle);
    if (found)
        *settings = *found;
    return !unlock(found);
}

cusparseStatus_t cusparseGetPointerMode(cusparseHandle_t handle, cusparsePointerMode_t *mode)
{
    struct blas settings;
    if (!mode || !sparse_settings(handle, &settings))
        return CUSPARSE_STATUS_INVALID_VALUE;
    *mode = settings.pointer_mode ? CUSPARSE_POINTER_MODE_DEVICE : CUSPARSE_POINTER_MODE_HOST;
    return CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t cusparseGetVersion(cusparseHandle_t handle, int *version)
{
    (void)handle;
    if (!version)
        return CUSPARSE_STATUS_INVALID_VALUE;
    *version = CUSPARSE_VERSION;
    return CUSPARSE_STATUS_SUCCESS;
}
