/* How many blocks fit on a multiprocessor. The worker is asked once for each shape. */
#include <stdlib.h>

#include "generated/remote.h"
#include "guest/cuda/entry.h"
#include "guest/cuda/modules/function.h"
#include "guest/cuda/modules/library.h"

enum {
    KEPT_OCCUPANCIES = 8
};

struct occupancy {
    struct function_occupancy_request question;
    int blocks;
};

static CUresult find(CUfunction handle, struct function **function)
{
    CUresult status = kernel_as_function(&handle);
    *function = object_find(handle, HANDLE_FUNCTION);
    if (status != CUDA_SUCCESS)
        return status;
    return *function ? function_send_cache_preference(*function) : CUDA_ERROR_INVALID_HANDLE;
}

static const struct occupancy *recall(const struct function *function,
                                      const struct function_occupancy_request *question)
{
    unsigned count = min_u64(function->occupancies_asked, KEPT_OCCUPANCIES);
    for (unsigned i = 0; i < count && shortcut_is_on(SHORTCUT_LOCAL_ANSWERS); i++) {
        const struct function_occupancy_request *asked = &function->occupancies[i].question;
        if (asked->block_size == question->block_size &&
            asked->shared_size == question->shared_size && asked->flags == question->flags)
            return &function->occupancies[i];
    }
    return NULL;
}

static void remember(struct function *function, struct occupancy answer)
{
    if (!function->occupancies)
        function->occupancies = malloc(KEPT_OCCUPANCIES * sizeof answer);
    if (function->occupancies)
        function->occupancies[function->occupancies_asked++ % KEPT_OCCUPANCIES] = answer;
}

CUresult api_cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, CUfunction handle,
                                                                  int block_size,
                                                                  size_t shared_size,
                                                                  unsigned flags)
{
    if (!context_top())
        return CUDA_ERROR_INVALID_CONTEXT;
    struct function *function;
    CUresult status = blocks ? find(handle, &function) : CUDA_ERROR_INVALID_VALUE;
    if (status != CUDA_SUCCESS)
        return status;
    struct function_occupancy_request question = {function->object.id, block_size, shared_size,
                                                  flags};
    const struct occupancy *known = recall(function, &question);
    if (known) {
        *blocks = known->blocks;
        return CUDA_SUCCESS;
    }
    struct function_occupancy_reply reply;
    struct claim claim;
    function_claim(function, &claim);
    status = remote_function_occupancy(&question, &reply);
    function_end_claim(function, &claim);
    if (status != CUDA_SUCCESS)
        return status;
    remember(function, (struct occupancy){question, reply.blocks});
    *blocks = reply.blocks;
    return CUDA_SUCCESS;
}

CUresult api_cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function,
                                                         int block_size, size_t shared_size)
{
    return api_cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, block_size,
                                                                    shared_size, 0);
}

/* The program's function may call CUDA, or end its thread. */
static size_t ask_program(CUoccupancyB2DSize shared_size_for, int block_size)
{
    session_unlock();
    size_t size = shared_size_for(block_size);
    session_lock();
    return size;
}

/* Tries every block size in whole warps, and keeps the largest that runs the most threads. */
CUresult api_cuOccupancyMaxPotentialBlockSizeWithFlags(int *grid_size, int *block_size,
                                                       CUfunction handle,
                                                       CUoccupancyB2DSize shared_size_for,
                                                       size_t shared_size, int limit,
                                                       unsigned flags)
{
    if (!context_top())
        return CUDA_ERROR_INVALID_CONTEXT;
    struct function *function;
    CUresult status =
        grid_size && block_size && limit >= 0 ? find(handle, &function) : CUDA_ERROR_INVALID_VALUE;
    if (status != CUDA_SUCCESS)
        return status;
    const int32_t *device = function->object.context->device->attributes;
    int most = function->attributes[CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK];
    int warp = (int)max_u64(device[CU_DEVICE_ATTRIBUTE_WARP_SIZE], 1), best = 0;
    *grid_size = *block_size = 0;
    for (int size = limit && limit < most ? limit : most;
         size > 0 && status == CUDA_SUCCESS &&
         best < device[CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR];
         size = (size - 1) / warp * warp) {
        int blocks = 0;
        status = api_cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
            &blocks, handle, size,
            shared_size_for ? ask_program(shared_size_for, size) : shared_size, flags);
        if (blocks * size <= best)
            continue;
        best = blocks * size;
        *block_size = size;
        *grid_size = blocks * device[CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT];
    }
    return status;
}

CUresult api_cuOccupancyMaxPotentialBlockSize(int *grid_size, int *block_size, CUfunction function,
                                              CUoccupancyB2DSize shared_size_for,
                                              size_t shared_size, int limit)
{
    return api_cuOccupancyMaxPotentialBlockSizeWithFlags(grid_size, block_size, function,
                                                         shared_size_for, shared_size, limit, 0);
}
