#include "softgpu/cublas/blas.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "softgpu/cublas/openblas.h"
#include "softgpu/driver/core/log.h"
#include "softgpu/driver/core/variant.h"
#include "softgpu/driver/memory/memory.h"
#include "softgpu/driver/order/stream.h"

struct blas_handle {
    struct blas settings;
    bool is_pedantic;
};

static const struct handle_kind blas_kind = {.dispose = free};

cublasStatus_t cublasCreate(cublasHandle_t *handle)
{
    struct context *context;
    struct error error;
    if (!handle)
        return CUBLAS_STATUS_INVALID_VALUE;
    if (variant.does_work && !openblas_load(&error)) {
        log_failure(&error);
        return CUBLAS_STATUS_NOT_INITIALIZED;
    }
    driver_lock();
    CUresult result = context_current(&context);
    /* As the runtime inside NVIDIA's cuBLAS does, it retains the context, and never releases it. */
    static bool retained[MOST_SOFTWARE_DEVICES];
    if (!result && !retained[context->device->ordinal]) {
        retained[context->device->ordinal] = true;
        context->retains++;
    }
    struct blas_handle *blas = result ? NULL : calloc(1, sizeof *blas);
    *handle = blas ? handle_open(&blas_kind, NULL, blas) : NULL;
    if (driver_unlock(result))
        return CUBLAS_STATUS_NOT_INITIALIZED;
    return *handle ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_ALLOC_FAILED;
}

static struct blas_handle *lock_handle(cublasHandle_t handle)
{
    driver_lock();
    return handle_find(&blas_kind, NULL, handle);
}

static cublasStatus_t unlock_handle(bool found, bool arguments_valid)
{
    driver_unlock(CUDA_SUCCESS);
    if (!found)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    return arguments_valid ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle)
{
    bool found = lock_handle(handle) != NULL;
    if (found)
        handle_close(handle);
    return unlock_handle(found, true);
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream)
{
    struct blas_handle *blas = lock_handle(handle);
    if (blas)
        blas->settings.stream = stream;
    return unlock_handle(blas, true);
}

cublasStatus_t cublasSetPointerMode(cublasHandle_t handle, cublasPointerMode_t mode)
{
    bool valid = mode == CUBLAS_POINTER_MODE_HOST || mode == CUBLAS_POINTER_MODE_DEVICE;
    struct blas_handle *blas = lock_handle(handle);
    if (blas && valid)
        blas->settings.pointer_mode = mode;
    return unlock_handle(blas, valid);
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode)
{
    bool valid = mode < 2 * CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
    struct blas_handle *blas = lock_handle(handle);
    /* The higher bits are flags. */
    if (blas && valid)
        blas->is_pedantic = mode % CUBLAS_FP32_EMULATED_BF16X9_MATH == CUBLAS_PEDANTIC_MATH;
    return unlock_handle(blas, valid);
}

/* These only permit what would be no faster here: atomics, more memory. */
cublasStatus_t cublasSetAtomicsMode(cublasHandle_t handle, cublasAtomicsMode_t mode)
{
    return unlock_handle(lock_handle(handle), mode <= CUBLAS_ATOMICS_ALLOWED);
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace, size_t size)
{
    (void)workspace, (void)size;
    return unlock_handle(lock_handle(handle), true);
}

/* So does emulation, in which a GPU builds a wide format from products of narrow ones. */
cublasStatus_t cublasSetEmulationStrategy(cublasHandle_t handle, cublasEmulationStrategy_t strategy)
{
    return unlock_handle(lock_handle(handle), strategy <= CUBLAS_EMULATION_STRATEGY_EAGER);
}

cublasStatus_t cublasSetEmulationSpecialValuesSupport(cublasHandle_t handle,
                                                      cudaEmulationSpecialValuesSupport mask)
{
    return unlock_handle(lock_handle(handle),
                         mask <= CUDA_EMULATION_SPECIAL_VALUES_SUPPORT_DEFAULT);
}

cublasStatus_t cublasSetFixedPointEmulationMantissaControl(cublasHandle_t handle,
                                                           cudaEmulationMantissaControl control)
{
    return unlock_handle(lock_handle(handle), control <= CUDA_EMULATION_MANTISSA_CONTROL_FIXED);
}

cublasStatus_t cublasSetFixedPointEmulationMaxMantissaBitCount(cublasHandle_t handle, int count)
{
    return unlock_handle(lock_handle(handle), count >= 0);
}

cublasStatus_t cublasSetFixedPointEmulationMantissaBitOffset(cublasHandle_t handle, int offset)
{
    (void)offset;
    return unlock_handle(lock_handle(handle), true);
}

/* Only a product that is emulated stores its count there. */
cublasStatus_t cublasSetFixedPointEmulationMantissaBitCountPointer(cublasHandle_t handle,
                                                                   int *count)
{
    (void)count;
    return unlock_handle(lock_handle(handle), true);
}

/* A hint for choosing among kernels, of which there is one here. */
cublasStatus_t cublasSetSmCountTarget(cublasHandle_t handle, int count)
{
    int most = 0;
    cuDeviceGetAttribute(&most, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0);
    return unlock_handle(lock_handle(handle), count >= 0 && count <= most);
}

cublasStatus_t cublasGetProperty(libraryPropertyType type, int *value)
{
    static const int version[] = {[MAJOR_VERSION] = CUBLAS_VER_MAJOR,
                                  [MINOR_VERSION] = CUBLAS_VER_MINOR,
                                  [PATCH_LEVEL] = CUBLAS_VER_PATCH};
    if (!value || type >= COUNT_OF(version))
        return CUBLAS_STATUS_INVALID_VALUE;
    *value = version[type];
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t blas_settings(cublasHandle_t handle, struct blas *settings)
{
    const struct blas_handle *blas = lock_handle(handle);
    if (blas)
        *settings = blas->settings;
    return unlock_handle(blas, true);
}

bool blas_is_pedantic(cublasHandle_t handle)
{
    const struct blas_handle *blas = lock_handle(handle);
    bool is_pedantic = blas && blas->is_pedantic;
    unlock_handle(blas, true);
    return is_pedantic;
}

cublasStatus_t blas_submit(const struct blas *settings, struct command *command)
{
    if (!command)
        return CUBLAS_STATUS_ALLOC_FAILED;
    struct stream *stream;
    driver_lock();
    CUresult result = stream_find(settings->stream, &stream);
    if (result)
        command_release(command);
    else
        result = stream_submit(stream, command);
    return driver_unlock(result) ? CUBLAS_STATUS_EXECUTION_FAILED : CUBLAS_STATUS_SUCCESS;
}

bool scalar_take(const struct blas *settings, const struct element *element, const void *pointer,
                 struct scalar *scalar)
{
    *scalar = (struct scalar){.element = element};
    if (settings->pointer_mode == CUBLAS_POINTER_MODE_DEVICE) {
        scalar->on_device = true;
        scalar->address = (uintptr_t)pointer;
        return true;
    }
    /* NVIDIA's cuBLAS may crash on either. */
    if (!pointer || (uintptr_t)pointer % element->size) {
        refuse(CUDA_ERROR_INVALID_VALUE, "a cuBLAS scalar is NULL, or not aligned to its size");
        return false;
    }
    scalar->value = element_get(element, pointer);
    return true;
}

bool scalar_is_known_zero(const struct scalar *scalar)
{
    return !scalar->on_device && scalar->value == 0;
}

bool matrices_are_aligned(const struct matrices *matrices)
{
    return matrices->indirect || matrices->address % matrices->element->size == 0;
}

bool matrices_are_valid(const struct matrices *matrices)
{
    return matrices->rows >= 0 && matrices->columns >= 0 && matrices->leading >= 1 &&
           matrices->leading >= matrices->rows;
}

static uint8_t *reach_aligned(struct context *context, uint64_t address, uint64_t size,
                              uint64_t alignment, bool writing)
{
    if (address % alignment == 0)
        return memory_access(context, context->device, "a cuBLAS routine", address, size, writing);
    struct error error;
    fail(&error, "a cuBLAS operand at 0x%" PRIx64 " is not aligned to %" PRIu64 " bytes", address,
         alignment);
    context_fault(context, CUDA_ERROR_MISALIGNED_ADDRESS, &error);
    return NULL;
}

bool scalar_read(struct context *context, const struct scalar *scalar, double complex *value)
{
    *value = scalar->value;
    if (!scalar->on_device)
        return true;
    size_t size = scalar->element->size;
    const uint8_t *bytes = reach_aligned(context, scalar->address, size, size, false);
    if (bytes)
        *value = element_get(scalar->element, bytes);
    return bytes != NULL;
}

uint8_t *matrices_reach(struct context *context, const struct matrices *matrices, uint64_t index,
                        bool writing)
{
    size_t size = matrices->element->size;
    uint64_t address = matrices->address + index * (uint64_t)matrices->stride * size;
    if (matrices->indirect) {
        const uint8_t *pointer = reach_aligned(context, matrices->address + index * sizeof address,
                                               sizeof address, sizeof address, false);
        if (!pointer)
            return NULL;
        memcpy(&address, pointer, sizeof address);
    }
    uint64_t extent = pitched_extent((uint64_t)matrices->rows * size, (uint64_t)matrices->columns,
                                     (uint64_t)matrices->leading * size);
    return reach_aligned(context, address, extent, size, writing);
}

cublasStatus_t cublasGetVersion_v2(cublasHandle_t handle, int *version)
{
    (void)handle;
    if (!version)
        return CUBLAS_STATUS_INVALID_VALUE;
    *version = CUBLAS_VERSION;
    return CUBLAS_STATUS_SUCCESS;
}
