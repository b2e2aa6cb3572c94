#include "softgpu/driver/core/limits.h"

#include "softgpu/driver/core/console.h"
#include "softgpu/driver/core/log.h"

enum {
    STACK_ALIGNMENT = 16,
    PRINT_BUFFER_ALIGNMENT = 256,
};

#define SMALLEST_PRINT_BUFFER (512 * KIB)
#define LARGEST_PRINT_BUFFER (2 * GIB)

/* Kernels here can neither allocate nor launch, so only the first two have an effect. */
static const struct {
    size_t initial, most;
} known[] = {
    [CU_LIMIT_STACK_SIZE] = {KIB, 512 * KIB},
    [CU_LIMIT_PRINTF_FIFO_SIZE] = {MIB, SIZE_MAX},
    [CU_LIMIT_MALLOC_HEAP_SIZE] = {8 * MIB, SIZE_MAX},
    [CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT] = {2048, SIZE_MAX},
    [CU_LIMIT_MAX_L2_FETCH_GRANULARITY] = {64, 128},
    [CU_LIMIT_PERSISTING_L2_CACHE_SIZE] = {0, 0},
    [CU_LIMIT_SHMEM_SIZE] = {0, 0},
    [CU_LIMIT_CIG_ENABLED] = {0, 0},
};

void limits_reset(struct context *context)
{
    for (size_t i = 0; i < COUNT_OF(known); i++)
        context->limits[i] = known[i].initial;
    context->limits[CU_LIMIT_SHMEM_SIZE] = (size_t)device_model.block_shared_bytes;
    context->has_printed = false;
    console_resize(context->device, context->limits[CU_LIMIT_PRINTF_FIFO_SIZE]);
}

static CUresult find_limit(CUlimit limit, size_t **value)
{
    struct context *context;
    CUresult result = context_current(&context);
    if (result)
        return result;
    if (limit >= CU_LIMIT_MAX)
        return CUDA_ERROR_INVALID_VALUE;
    /* The depth of syncs went with compute capability 9.0. */
    if (limit >= COUNT_OF(known) || limit == CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH)
        return CUDA_ERROR_UNSUPPORTED_LIMIT;
    *value = &context->limits[limit];
    return CUDA_SUCCESS;
}

CUresult cuCtxGetLimit(size_t *value, CUlimit limit)
{
    size_t *kept;
    driver_lock();
    CUresult result = value ? find_limit(limit, &kept) : CUDA_ERROR_INVALID_VALUE;
    if (!result)
        *value = *kept;
    return driver_unlock(result);
}

/* NVIDIA's driver takes any size, and moves it into these bounds. */
static CUresult resize_print_buffer(size_t size)
{
    struct context *context;
    CUresult result = context_current(&context);
    if (result)
        return result;
    if (context->has_printed)
        return refuse(
            CUDA_ERROR_INVALID_VALUE,
            "the printf buffer's size must be set before a kernel that prints is launched");
    size = max_u64(min_u64(size, LARGEST_PRINT_BUFFER), SMALLEST_PRINT_BUFFER);
    context->limits[CU_LIMIT_PRINTF_FIFO_SIZE] = align_up(size, PRINT_BUFFER_ALIGNMENT);
    console_resize(context->device, context->limits[CU_LIMIT_PRINTF_FIFO_SIZE]);
    return CUDA_SUCCESS;
}

static CUresult set_limit(CUlimit limit, size_t value)
{
    if (limit == CU_LIMIT_PRINTF_FIFO_SIZE)
        return resize_print_buffer(value);
    size_t *kept;
    CUresult result = find_limit(limit, &kept);
    if (result)
        return result;
    if (limit == CU_LIMIT_SHMEM_SIZE || limit == CU_LIMIT_CIG_ENABLED)
        return CUDA_ERROR_NOT_PERMITTED;
    if (value > known[limit].most)
        return refuse(CUDA_ERROR_INVALID_VALUE, "limit %d can be at most %zu, not %zu", limit,
                      known[limit].most, value);
    *kept = limit == CU_LIMIT_STACK_SIZE ? align_up(value, STACK_ALIGNMENT) : value;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value)
{
    driver_lock();
    return driver_unlock(set_limit(limit, value));
}
